"""Drawn faces, laid out as the well-known corpora are."""

import cv2
import numpy as np
from openpyxl import Workbook

from raytraits.data.drawn.drawing import Looks, draw_face
from raytraits.prepare.face_set import face_set_of

CELEBA_ATTRIBUTES = ["Attractive", "Smiling", "Bald", *(f"Other_{n}" for n in range(37))]


def joined(labelled):
    """The faces with their details, and their labels on 1-7, as a model is trained on them."""
    scales = face_set_of("set", labelled, [], labelled.dataset).scales
    return labelled.faces.drop(columns="pose").join(
        [scales.labels(labelled.labels), labelled.details]
    )


class Studio:
    """Draws faces, or with `empty` only names files."""

    def __init__(self, empty=False):
        self.rng, self._empty = np.random.default_rng(0), empty

    def photo(self, path, looks, cut=np.s_[:]):
        path.parent.mkdir(parents=True, exist_ok=True)
        face = None if self._empty else draw_face(looks, self.rng.uniform(-1, 1), self.rng)[cut]
        path.write_bytes(b"" if face is None else cv2.imencode(".jpg", face)[1].tobytes())

    def people(self, count):
        return enumerate([Looks.random(self.rng) for _ in range(count)], 1)


def write_kdef(folder, studio, people=10):
    rows = ["Photo;Trial;Attractiveness;Dominance;Trustworthiness"]
    for number, looks in studio.people(people):
        person = f"{'FM'[number % 2]}{32 - number:02}"
        for name in (f"A{person}SUHR", f"A{person}NES", f"B{person}HAS"):
            stored = {"AM31SUHR": "AM31H"}.get(name, name)
            studio.photo(folder / "KDEF" / "KDEF" / name[:4] / f"{stored}.JPG", looks)
            ratings = 4 + 2 * np.array([looks.hair_length, looks.jaw_width, looks.eye_size])
            rows.append(";".join([name, str(len(rows)), *(f"{value:.2f}" for value in ratings)]))
    studio.photo(folder / "KDEF" / "AKDEF" / "FEMALE" / "FNES.JPG", looks)
    (folder / "kdef-ratings.csv").write_text("\n".join(rows))


def write_celeba(folder, studio, photos=12, kaggle=False):
    """The tables name twice as many photos as are there."""
    root, rows = folder / "CelebA", []
    for number, looks in studio.people(2 * photos):
        flags = [1 if number % 2 else -1, 1 if number % 3 else -1, -1]
        rows.append([f"{number:06}.jpg", *flags, *studio.rng.choice([-1, 1], 37)])
        if number <= photos:
            images = root.joinpath(*["img_align_celeba"] * (1 + kaggle))
            studio.photo(images / rows[-1][0], looks, np.s_[:, 11:189])
    if kaggle:
        lines = [",".join(map(str, row)) for row in [["image_id", *CELEBA_ATTRIBUTES], *rows]]
        (root / "list_attr_celeba.csv").write_text("\n".join(lines))
        return
    (root / "Anno").mkdir()
    lines = [str(len(rows)), " ".join(CELEBA_ATTRIBUTES) + " "]
    lines += [" ".join([name, *(f"{flag:2}" for flag in flags)]) for name, *flags in rows]
    (root / "Anno" / "list_attr_celeba.txt").write_text("\r\n".join(lines) + "\r\n")
    people = [f"{row[0]} {2880 + index // 2}\n" for index, row in enumerate(rows)]
    (root / "Anno" / "identity_CelebA.txt").write_text("".join(people))


def write_aflw(folder, studio, photos=10):
    """The first face has no dominance, and the last no trustworthiness."""
    faces = list(studio.people(photos))
    for trait, rated in (("Trustworthiness", faces[:-1]), ("Dominance", faces[1:])):
        rows = [f",{trait}"]
        for number, looks in rated:
            name = f"face{number}id{100 + number}.jpg"
            part = ("Train", "Validate", "Test")[(number + len(trait)) % 3]
            path = folder / "AFLW" / "Images" / trait / part / name
            studio.photo(path, looks, np.s_[35:185, 35:165, 1])
            rows.append(f"{name},{number / 20}")
        (table := folder / "AFLW" / "Annotations" / trait).mkdir(parents=True)
        (table / "annotations.csv").write_text("\n".join(rows))


def write_bfd(folder, studio, photos=6):
    rows = ["agency,communion,portrait"]
    for number, looks in studio.people(photos):
        studio.photo(folder / "BFD" / f"person{number}.jpg", looks)
        rows.append(f"{1 + number % 5},{5 - number % 5},person{number}")
    (folder / "bfd-ratings.csv").write_text("\n".join(rows))


def write_cfd(folder, studio, old=False):
    book, key = Workbook(), "Target" if old else "Model"
    book.active.title = "Norming Data" if old else "CFD U.S. Norming Data"
    header = [key, "Age", "Attractive", "Dominant", "Trustworthy"]
    rows = [["Chicago Face Database"], *[[]] * (3 if old else 6), header]
    rows += [] if old else [[None, "years", "1-7", "1-7", "1-7"]]
    for number, looks in studio.people(3):
        model = f"AF-{199 + number}"
        rows.append([model, 30, number, None if number == 3 else 2.5 * number, 7 - number])
        for expression in ("N", "HO"):
            name = f"CFD-{model}-{20 + number}-{expression}.jpg"
            studio.photo(folder / "CFD" / "Images" / "CFD" / model / name, looks)
    for row in rows:
        book.active.append(row)
    if not old:
        book.create_sheet("CFD-MR U.S. Norming Data").append(header)
    book.save(folder / "CFD" / "CFD Norming Data and Codebook.xlsx")
    (folder / "CFD" / "~$CFD Norming Data and Codebook.xlsx").touch()


def write_papers_corpora(folder, studio):
    for write in (write_kdef, write_celeba, write_aflw, write_bfd):
        write(folder, studio)
