"""`raytraits predict`: rates files and folders of photos."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from raytraits.data.photos import list_photos
from raytraits.errors import RaytraitsError
from raytraits.inference.predictor import Predictor
from raytraits.own_files import Receipts, require_room, updating
from raytraits.progress import Progress
from raytraits.results.csv_files import write_csv

OWN_HEADER = re.compile(rb"\xef\xbb\xbfimage,status,\"?perceived_.*,pose,folder,note\r?\n")
ROW_BYTES, TRAIT_BYTES = 150, 60  # about, in the table


def predict(
    results: str | Path,
    photos: str | Path | Iterable[str | Path],
    *,
    arm: str | None = None,
    output: str | Path | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Predict what raters would perceive in each photo, never anyone's character.

    Args:
        results: The results folder of a study, such as "runs/demo".
        photos: One or more photos, or folders of photos.
        arm: A model, regime or arm. By default, each fold gives the arm that won on validation.
        output: A CSV file to write the predictions to.
        quiet: Whether to hide the progress messages.

    Returns:
        A row for each photo, with a perceived_<trait> column for each trait.
    """
    file = Path(output).expanduser() if output else None
    predictor = Predictor(Path(results, "models").expanduser(), arm, quiet)
    named = list(_each_photo([photos] if isinstance(photos, str | Path) else photos))
    if file:
        require_room(file.parent, len(named) * (ROW_BYTES + TRAIT_BYTES * len(predictor.traits)))
        _require_replaceable(file)
    Progress(quiet).say(f"{predictor.notice}\nUsing {predictor.arm}.")
    table = predictor.rate([folder / image for folder, image in named])
    table.insert(0, "image", [image for _, image in named])
    table["folder"], table["note"] = [str(folder) for folder, _ in named], table.pop("note")
    if file:
        with updating(file.parent, Progress().say) as draft:
            write_csv(table, draft / file.name)
    return table


def _require_replaceable(file: Path) -> None:
    receipts = Receipts(file.parent)
    if file.exists() and not (file.is_file() and OWN_HEADER.match(file.read_bytes())):
        raise RaytraitsError(
            f"{file} holds no earlier predictions, or it was edited. Name another file with -o."
        )
    if receipts.of(file) and not receipts.is_free(file):
        raise RaytraitsError(f"{file} was edited since it was written. Name another file with -o.")


def _each_photo(given: Iterable[str | Path]) -> Iterator[tuple[Path, str]]:
    for path in (Path(one).expanduser() for one in given):
        if path.is_dir():
            yield from ((path, image) for image in list_photos(path))
        elif path.is_file():
            yield path.parent, path.name
        else:
            raise RaytraitsError(f"There is no photo or folder {path}.")
