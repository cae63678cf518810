"""Makes each data set's files local, by drawing its faces or by copying them from S3."""

from pathlib import Path

import cv2

from raytraits.data.drawn.dataset import DRAWING_VERSION, draw_dataset
from raytraits.data.photos import SUFFIXES
from raytraits.data.ratings.sheets import TABLE_SUFFIXES, table_files
from raytraits.files import digest, file_digest
from raytraits.models.settings import SCALE
from raytraits.own_files import Receipts
from raytraits.progress import Progress
from raytraits.store.cache import Cache
from raytraits.study.dataset import Dataset
from raytraits.study.tables import on_s3


def with_local_photos(name: str, dataset: Dataset, cache: Cache, progress: Progress) -> Dataset:
    if dataset.drawn:
        folder = _drawn_folder(name, dataset, cache)
        files = {"images": str(folder), "ratings": str(folder / "ratings.csv")}
        columns = {"image_column": "image", "person_column": "person"}
        return dataset.model_copy(update=files | columns)
    if not on_s3(url := dataset.root or dataset.images or ""):
        return dataset
    from raytraits.store.s3 import mirror_folder

    # A corpus keeps its tables among its photos.
    suffixes = {*SUFFIXES, *TABLE_SUFFIXES} if dataset.root else SUFFIXES
    key = digest(url, sorted(suffixes))
    with cache.lock(key):
        copy = mirror_folder(url, suffixes, cache.path("s3", key), progress)
    return dataset.model_copy(update={"root" if dataset.root else "images": str(copy)})


def local_table(location: str, cache: Cache, progress: Progress) -> Path:
    if not on_s3(location):
        return Path(location)
    from raytraits.store.s3 import mirror_file, mirror_folder

    with cache.lock(key := digest(location)):
        if location.endswith("/"):
            return mirror_folder(location, set(TABLE_SUFFIXES), cache.path("s3", key), progress)
        return mirror_file(location, cache.path("s3", key), progress)


def table_digest(path: Path) -> str:
    each = [file_digest(file) for file in table_files(path)]
    return digest(each) if path.is_dir() else each[0]


def _drawn_folder(name: str, dataset: Dataset, cache: Cache) -> Path:
    assert dataset.drawn is not None
    scale = dataset.scale if isinstance(dataset.scale, tuple) else SCALE
    key = digest(DRAWING_VERSION, cv2.__version__, name, dataset.drawn.model_dump(), scale)
    folder, receipt = cache.path("drawn", key), digest(key)
    with cache.lock(key):
        stored = cache.read("drawn", receipt)
        if stored is None or not stored[0].items() <= _digests(folder).items():
            draw_dataset(folder, name, dataset.drawn, scale)
            ours = name, "ratings.csv"
            drawn = {file: sha for file, sha in _digests(folder).items() if file.startswith(ours)}
            cache.write("drawn", receipt, drawn, {})
            receipts = Receipts(folder)
            for file, checksum in drawn.items():
                receipts.add(folder / file, checksum)
    return folder


def _digests(folder: Path) -> dict[str, str]:
    return {path.name: file_digest(path) for path in folder.glob("*") if path.is_file()}
