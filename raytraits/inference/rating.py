"""`raytraits predict`: rates files and folders of photos."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from raytraits.data.photos import list_photos
from raytraits.errors import RaytraitsError
from raytraits.inference.predictor import Predictor
from raytraits.progress import Progress
from raytraits.results.csv_files import write_csv

OWN_HEADER = "\N{ZERO WIDTH NO-BREAK SPACE}image,status,perceived_".encode()


def predict(
    results: str | Path,
    photos: str | Path | Iterable[str | Path],
    *,
    arm: str | None = None,
    output: str | Path | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Predict what raters would perceive in each photo, never anyone's character.

    `photos` are files or folders. By default the models are those that won on validation.
    """
    file = Path(output).expanduser() if output else None
    if file and file.exists() and not file.read_bytes().startswith(OWN_HEADER):
        raise RaytraitsError(f"{file} exists and holds no earlier predictions. Choose another -o.")
    predictor = Predictor(Path(results, "models").expanduser(), arm, quiet)
    named = list(_each_photo([photos] if isinstance(photos, str | Path) else photos))
    Progress(quiet).say(f"{predictor.notice}\nUsing {predictor.arm}.")
    table = predictor.rate([folder / image for folder, image in named])
    table.insert(0, "image", [image for _, image in named])
    table["folder"], table["note"] = [str(folder) for folder, _ in named], table.pop("note")
    if file:
        write_csv(table, file)
    return table


def _each_photo(given: Iterable[str | Path]) -> Iterator[tuple[Path, str]]:
    for path in (Path(one).expanduser() for one in given):
        if path.is_dir():
            yield from ((path, image) for image in list_photos(path))
        elif path.is_file():
            yield path.parent, path.name
        else:
            raise RaytraitsError(f"There is no photo or folder {path}.")
