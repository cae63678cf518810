"""Finds the photos and tables of a data set, and knows where the well-known corpora keep theirs."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from raytraits.data.photos import PhotoIndex, fits, list_photos, named_photos
from raytraits.data.ratings.codes import Locate
from raytraits.data.ratings.sheets import open_sheets
from raytraits.data.ratings.tables import find_header, read_table
from raytraits.data.text import fold
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import EACH_TRAIT, Attribute, Dataset, Norm
from raytraits.study.layouts import KDEF_PERSON
from raytraits.study.tables import Info

NOT_INCLUDED = "not among those that include names"
KDEF_NAME = re.compile(
    r"[AB](?P<sex>[FM])\d\d(?P<expression>AF|AN|DI|HA|NE|SA|SU)(?P<view>FL|HL|S|HR|FR)\.\w+", re.I
)
KDEF_MISNAMED = {"AF31V": "AF31SAHL", "AM31H": "AM31SUHR"}
CFD_SHEET = "CFD U.S. Norming Data"
AMFD_EXPRESSIONS = {"neutral": "N[FM]-*", "smiling": "S[FM]-*"}  # FType is 0 or 1


@dataclass(frozen=True)
class Corpus:
    dataset: Dataset  # with all its files named
    photos: list[str]
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by photo
    aliases: dict[str, str] = field(default_factory=dict)  # the name that a photo should have had
    subgroups: dict[str, dict[str, str]] = field(default_factory=dict)  # by photo
    renamed: dict[str, str] | None = None  # the photo for each of the table's names

    @cached_property
    def index(self) -> PhotoIndex:
        folder = Path(self.dataset.images or "").name
        return PhotoIndex(
            self.photos, self.dataset.image_pattern, folder, self.aliases, self.renamed
        )

    def without(self, photos: list[str], reason: str) -> "Corpus":
        left_out = self.left_out | dict.fromkeys(photos, reason)
        remaining = [photo for photo in self.photos if photo not in left_out]
        return replace(self, photos=remaining, left_out=left_out)

    def with_defaults(self, **keys: Any) -> "Corpus":
        """Fill in these keys of the data set, except where the study file has stated them."""
        unstated = {key: value for key, value in keys.items() if not getattr(self.dataset, key)}
        return replace(self, dataset=self.dataset.model_copy(update=unstated))


def find_corpus(dataset: Dataset, locate: Locate) -> Corpus:
    if dataset.layout is None:
        corpus = _listed(dataset, Path(dataset.images or ""))
    elif (root := Path(dataset.root or "")).is_dir():
        corpus = LAYOUTS[dataset.layout](dataset, root, locate)
    else:
        raise RaytraitsError(f"There is no folder {root}. Relative paths start from --data.")
    if dataset.photo_names:
        return replace(corpus, renamed=read_photo_names(locate(dataset.photo_names)))
    return corpus


def read_photo_names(path: Path) -> dict[str, str]:
    table, renamed = read_table(path, ["name", "image"]), dict[str, str]()
    for (row, name), image in zip(table.texts("name").items(), table.texts("image"), strict=True):
        if renamed.setdefault(name, image) != image:
            raise RaytraitsError(f"{table.place(row)} gives {name!r} a second photo.")
    return renamed


def _kdef(dataset: Dataset, root: Path, locate: Locate) -> Corpus:
    corpus = _listed(dataset, root)
    paths = {photo: PurePosixPath(photo) for photo in corpus.photos}
    others = [
        photo
        for photo, path in paths.items()
        if "akdef" in map(fold, path.parts) or not re.search(KDEF_PERSON, path.name)
    ]
    stems = {path.stem.upper() for path in paths.values()}
    aliases = {
        photo: str(path.with_stem(right))
        for photo, path in paths.items()
        if (right := KDEF_MISNAMED.get(path.stem.upper())) and right not in stems
    }
    subgroups = {
        photo: found.groupdict()
        for photo in paths
        if (found := KDEF_NAME.fullmatch(PurePosixPath(aliases.get(photo, photo)).name.upper()))
    }
    corpus = replace(corpus, aliases=aliases, subgroups=subgroups)
    return _with_image_column(corpus.without(others, "not a photo of a KDEF session"), locate)


def _celeba(dataset: Dataset, root: Path, locate: Locate) -> Corpus:
    ratings = dataset.ratings or _require(root, "list_attr_celeba.txt", "list_attr_celeba.csv")
    header = find_header(locate(ratings), ["Attractive"], dataset)
    key, *columns = header.names
    if dataset.scale == (-1, 1) and any("0" in cells[1:] for cells in header.sheet.top.values()):
        raise RaytraitsError(f"{ratings} writes 'no' as 0, not as -1. Set scale: [0, 1].")
    corpus = _listed(dataset, Path(_find(root, "img_align_celeba") or root))
    if not (dataset.traits or dataset.attributes):
        corpus = corpus.with_defaults(attributes={c: Attribute(column=c, above=0) for c in columns})
    if not dataset.names_people and (people := _find(root, "identity_CelebA.txt")):
        info = Info(table=people, header=False, image_column="column 1", person_column="column 2")
        corpus = corpus.with_defaults(info=info)
    return corpus.with_defaults(ratings=ratings, image_column=key)


def _aflw(dataset: Dataset, root: Path, locate: Locate) -> Corpus:
    ratings = dataset.ratings or f"{_require(root, 'Annotations')}/{EACH_TRAIT}/annotations.csv"
    corpus = _listed(dataset, Path(_find(root, "Images") or root))
    first = {fold(PurePosixPath(photo).name): photo for photo in reversed(corpus.photos)}
    again = sorted(set(corpus.photos) - set(first.values()))
    corpus = corpus.without(again, "this face is taken from another trait's folder")
    return corpus.with_defaults(ratings=ratings, image_column="column 1")


def _bfd(dataset: Dataset, root: Path, locate: Locate) -> Corpus:
    return _with_image_column(_listed(dataset, root), locate)


def _cfd(dataset: Dataset, root: Path, locate: Locate) -> Corpus:
    corpus = _listed(dataset, Path(_find(root, "Images") or root))
    corpus = corpus.with_defaults(ratings=dataset.ratings or _only_workbook(root))
    path = locate(corpus.dataset.ratings or "")
    sheets = open_sheets(path, dataset)
    if CFD_SHEET in (sheet.name for sheet in sheets):
        corpus = corpus.with_defaults(sheet=CFD_SHEET)
    has_model = any("Model" in cells for sheet in sheets for cells in sheet.top.values())
    key = dataset.image_column or ("Model" if has_model else "Target")  # Target is version 2's
    names = read_table(path, [key, *dataset.columns], corpus.dataset).texts(key)
    # Notes stand between the header and the first model.
    first = min(names.index[names.str.match(r"[A-Za-z]{2}-?\d")], default=1)
    return corpus.with_defaults(image_column=key, first_row=first)


def _omi(dataset: Dataset, root: Path, locate: Locate) -> Corpus:
    ratings = dataset.ratings or _require(root, "attribute_means.csv")
    corpus = _listed(dataset, Path(_find(root, "images") or root))
    return corpus.with_defaults(ratings=ratings, image_column="stimulus")


def _amfd(dataset: Dataset, root: Path, locate: Locate) -> Corpus:
    ratings = dataset.ratings or _require(root, "*[Nn]orms*.csv")
    corpus = _listed(dataset, Path(_find(root, "images") or root))
    subgroups = {
        photo: {"expression": expression}
        for expression, glob in AMFD_EXPRESSIONS.items()
        for photo in corpus.photos
        if fits(photo, glob)
    }
    stems = {trait: column.removesuffix("_mean") for trait, column in dataset.traits.items()}
    norms = {
        trait: Norm(sd=f"{stem}_sd", count=f"{stem}_nu")
        for trait, stem in stems.items()
        if stem != dataset.traits[trait] or stem.startswith("RaceProt")
    }
    by_type = {"FType": dict(zip("01", AMFD_EXPRESSIONS.values(), strict=True))}
    return replace(corpus, subgroups=subgroups).with_defaults(
        ratings=ratings, image_column="PhotoID", photos_by=by_type, norms=norms
    )


def _only_workbook(root: Path) -> str:
    books = [*root.glob("*.xlsx")] or [*root.glob("*/*.xlsx")]
    books = sorted(book for book in books if not book.name.startswith((".", "~$")))
    if len(books) != 1:
        raise RaytraitsError(
            f"{root} holds {len(books)} workbooks. Name the one with the norming data in ratings."
        )
    return str(books[0])


def _with_image_column(corpus: Corpus, locate: Locate) -> Corpus:
    """For ratings with no fixed format, take the column that names the most photos."""
    dataset = corpus.dataset.each_table()[0]
    if dataset.image_column or dataset.face_columns or dataset.shown:
        return corpus
    labels = dataset.columns
    table = read_table(locate(dataset.ratings or ""), labels, dataset)
    counts = {
        column: len(named_photos(table.texts(position).unique(), corpus.index.find))
        for position, column in enumerate(table.header)
        if fold(column) not in map(fold, labels)
    }
    best = [column for column, count in counts.items() if 0 < count == max(counts.values())]
    if len(best) != 1:
        found = f"The columns {best[0]!r} and {best[1]!r}" if best else "No column"
        raise RaytraitsError(
            f"{found} of {table.origin} could name the photos in {dataset.images}. "
            "Give image_column, and image_pattern if it holds a part of their names."
        )
    return corpus.with_defaults(image_column=best[0])


def _listed(dataset: Dataset, folder: Path) -> Corpus:
    corpus = Corpus(dataset, list_photos(folder)).with_defaults(images=str(folder))
    if not dataset.include:
        return corpus
    included: set[str] = set()
    for glob in dataset.include:
        found = {photo for photo in corpus.photos if fits(photo, glob)}
        if not found:
            example = f"One of them is {corpus.photos[0]!r}."
            raise RaytraitsError(f"include: {glob!r} fits no photo in {folder}. {example}")
        included |= found
    return corpus.without([photo for photo in corpus.photos if photo not in included], NOT_INCLUDED)


def _find(root: Path, *names: str) -> str | None:
    places = (path for depth in ("", "*/") for name in names for path in root.glob(depth + name))
    return next(map(str, places), None)


def _require(root: Path, *names: str) -> str:
    if found := _find(root, *names):
        return found
    raise RaytraitsError(f"{root} holds no {' or '.join(names)}. Check root, or give ratings.")


LAYOUTS: dict[str, Callable[[Dataset, Path, Locate], Corpus]] = {
    "kdef": _kdef,
    "celeba": _celeba,
    "aflw": _aflw,
    "bfd": _bfd,
    "cfd": _cfd,
    "omi": _omi,
    "amfd": _amfd,
}
