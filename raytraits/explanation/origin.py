"""Finds the files that stored results were made from, and refuses any that have changed since."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from glob import escape
from pathlib import Path

from raytraits.errors import RaytraitsError
from raytraits.inference.bundle import ENCODERS
from raytraits.models.base import Kind, Shape
from raytraits.models.encoder_files import folder_of
from raytraits.models.precision import Precision
from raytraits.models.readings import Encoder
from raytraits.prepare.study_data import Prepared
from raytraits.results.stored import Stored, kept_faces
from raytraits.study.dataset import EACH_TRAIT
from raytraits.study.reading import load_study
from raytraits.study.schema import Study

PLACES = {"images", "root", "ratings", "pose_file", "photo_names"}
IF_MOVED = "If the files have moved, give --data with the folder that now holds them."


def relocated(stored: Stored, data: str | Path | None, overrides: Mapping[str, object]) -> Study:
    """Return the stored study, with its files where they are now."""
    places = dict(_places(stored.study))
    if others := [key for key in overrides if key not in places]:
        raise RaytraitsError(
            f"--set {others[0]}: a finished study can only be told where its files are. "
            f"These keys do that: {', '.join(places)}."
        )
    moved: dict[str, object] = {}
    if data is not None:
        if not (folder := Path(data).expanduser().resolve()).is_dir():
            raise RaytraitsError(f"--data {data} is not a folder on this machine.")
        moved = {key: new for key, old in places.items() if (new := _under(folder, old))}
    return load_study(stored.folder / "study.yaml", Path.cwd(), moved | dict(overrides))[1]


def _places(study: Study) -> Iterator[tuple[str, str]]:
    for name, dataset in study.datasets.items():
        given = dataset.model_dump(include=PLACES)
        given["info.table"] = dataset.info and dataset.info.table
        yield from ((f"datasets.{name}.{key}", place) for key, place in given.items() if place)
    for name, entry in study.models.items():
        for key in entry.kind.path_options:
            yield f"models.{name}.{key}", getattr(entry.kind, key)


def _under(folder: Path, old: str) -> str | None:
    """Find the longest end of the old path in the folder, which may itself be that end."""
    parts = Path(old).parts
    for start in range(1, len(parts)):
        end = str(Path(*parts[start:]))
        if any(folder.glob(escape(end).replace(EACH_TRAIT, "*"))):
            return str(folder / end)
    return str(folder) if folder.name == parts[-1] else None


def require_present(study: Study) -> None:
    for name in (study.target, *study.sources):
        for key, place in _places(study):
            folder = key in (f"datasets.{name}.images", f"datasets.{name}.root")
            if folder and Path(place).is_absolute() and not Path(place).is_dir():
                raise RaytraitsError(
                    f"The photos of {name} are no longer in {place}. {IF_MOVED} If their folder "
                    f"has another name, give --set {key}=FOLDER."
                )


def shape_of(stored: Stored, model: str, kind: Kind, precision: Precision) -> Shape:
    """Return the kind's shape, with the very encoder that this model of the study had."""

    def pin(name: str) -> Encoder:
        about = stored.provenance["models"][model]
        encoder = Encoder(**about.get("reads", about)["encoder"])
        if (copy := stored.folder / "models" / ENCODERS / Path(name).name).is_dir():
            name = str(copy)
        if name != encoder.name:
            encoder = replace(encoder, name=name, revision=None)
        folder_of(encoder)  # which refuses other files
        return encoder

    return kind.shape(pin, precision)


def require_same_files(stored: Stored, data: Prepared) -> None:
    for name, faces in data.sets.items():
        # A later release may drop other photos from a source, though all are as they were.
        then, kept = stored.provenance["datasets"][name], [*kept_faces(stored.faces, name).index]
        photos = zip(faces.faces.image, faces.faces.photo, strict=True)
        now = {image: one.content_digest for image, one in photos if one}
        others = faces is data.target and kept != list(faces.kept.image)
        # The tables of `ceiling_from` come last, and an explanation does not read them.
        tables = then["tables_sha256"][: len(faces.table_digests)]
        for what, same in (
            ("tables", tables == faces.table_digests),
            ("photos", stored.are_its_photos(name, now.get) and not others),
        ):
            if not same:
                raise RaytraitsError(
                    f"The {what} of {name} are not those that these results were made from, so "
                    "they cannot explain them. Restore them, or run the study again first."
                )
