"""Inspects photos and computes what models read of them, each only once thanks to the cache."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import dlib
import numpy as np
from numpy.typing import NDArray

from raytraits.data.faces.copies import COPIES_VERSION, Patches, find_copies, fingerprints
from raytraits.data.faces.framing import Frame
from raytraits.data.faces.inspection import DECODING_VERSIONS, PREPARATION_VERSIONS, Finding
from raytraits.data.faces.landmark_model import find_landmark_model
from raytraits.data.faces.landmarks import Landmarks
from raytraits.data.faces.regions import Mask
from raytraits.data.photos import read_photo
from raytraits.errors import RaytraitsError
from raytraits.files import digest, file_digest
from raytraits.models.fit import Arrays, Inputs
from raytraits.models.readings import Crops, Embedding, Measures, Reading
from raytraits.progress import Progress
from raytraits.runtime.compute import Compute
from raytraits.store.arrays import InputArray, cached_array, row_digest
from raytraits.store.cache import Cache
from raytraits.store.fits import embedding_method
from raytraits.workspace import machine_folder

TITLES = {Crops: "Cutting faces", Measures: "Measuring faces", Embedding: "Embedding"}


@dataclass(frozen=True, slots=True)
class Photo:
    """An inspection without its crop, which is small enough to keep in memory for every photo."""

    key: str
    content_digest: str
    finding: Finding
    pose: str
    frame: Frame | None
    patches: NDArray[np.uint8] | None
    crop_digest: bytes
    cache: Cache
    mask: Mask | None = None  # what is hidden when it is read


def patches_of(photos: Iterable[Photo]) -> Patches:
    return np.array([photo.patches for photo in photos], np.uint8)


class PhotoStore:
    """The photos in `public` folders are cached for all workspaces, and the others for one."""

    def __init__(
        self, cache: Cache, size: int, compute: Compute, public: Sequence[Path] = ()
    ) -> None:
        self._cache, self._size, self._compute = cache, size, compute
        self._progress, self._public = compute.progress, public
        self._shared = Cache(machine_folder() / "cache") if public else cache
        self._model = find_landmark_model(Progress().say)  # a download is always announced
        self.model_digest = file_digest(self._model)
        self._method = digest(PREPARATION_VERSIONS, self.model_digest, size)

    def inspect(self, title: str, wanted: Sequence[tuple[Path, Frame | None]]) -> list[Photo]:
        """Inspect each path. A frame says where to cut a photo in which no face is found."""
        contents = {path: hashlib.sha256(read_photo(path)).hexdigest() for path, _ in wanted}
        keys = [digest(self._method, contents[path], frame) for path, frame in wanted]
        distinct = dict(zip(keys, wanted, strict=True))
        photos = {
            key: self._stored(key, path, contents[path]) for key, (path, _) in distinct.items()
        }
        if missing := {key: distinct[key] for key, photo in photos.items() if photo is None}:
            self._compute.start()
            from raytraits.prepare.photo_tasks import PhotoRequest, inspect_on_ray

            requests = [
                PhotoRequest(key, path, contents[path], frame)
                for key, (path, frame) in missing.items()
            ]
            inspections = inspect_on_ray(requests, self._size, self._model, self.model_digest)
            with self._progress.phase(title, len(requests), "photos") as phase:
                for key, found in inspections:
                    record = {"finding": found.finding, "pose": found.pose, "frame": found.frame}
                    arrays = {n: v for n, v in vars(found).items() if isinstance(v, np.ndarray)}
                    path, _ = distinct[key]
                    self._cache_of(path).write("photos", key, record, arrays)
                    photos[key] = self._stored(key, path, contents[path])
                    phase.did()
        return [photos[key] or _missing_entry() for key in keys]

    def copies(self, photos: Sequence[Photo], among: Sequence[Photo]) -> NDArray[np.int64]:
        """Return the pairs of positions in `photos` and `among` that show the same photo."""
        if not (photos and among):
            return np.empty((0, 2), np.int64)
        key = digest(COPIES_VERSION, *([photo.key for photo in side] for side in (photos, among)))
        if stored := self._cache.read("copies", key):
            return stored[1]["pairs"]
        found = find_copies(patches_of(photos), fingerprints(patches_of(among)))
        pairs = np.array(found, np.int64).reshape(-1, 2)
        self._cache.write("copies", key, {}, {"pairs": pairs})
        return pairs

    def crops(self, photos: Sequence[Photo]) -> InputArray:
        digests = [photo.crop_digest for photo in photos]
        return cached_array(self._cache, digests, lambda row: self._arrays(photos[row])["crop"])

    def count_unread(self, reading: Reading, photos: Sequence[Photo]) -> int:
        pairs = zip(self._keys(reading, photos), photos, strict=True)
        return sum(not photo.cache.path("readings", key).exists() for key, photo in pairs)

    def _keys(self, reading: Reading, photos: Iterable[Photo]) -> list[str]:
        method: object = reading
        if isinstance(reading, Embedding):
            method = embedding_method(reading, self._compute.hardware.device)
        elif isinstance(reading, Measures):  # crops depend on dlib only through their frame
            method = dlib.__version__, self.model_digest
        method = digest(DECODING_VERSIONS, method)
        return [
            digest(method, photo.content_digest, photo.frame, *([photo.mask] if photo.mask else []))
            for photo in photos
        ]

    def landmarks(self, photo: Photo) -> Landmarks | None:
        return self._arrays(photo).get("landmarks")

    def read(self, reading: Reading, photos: Sequence[tuple[Path, Photo]]) -> InputArray:
        keys = self._keys(reading, (photo for _, photo in photos))
        distinct = dict(zip(keys, photos, strict=True))
        stored = ((key, photo.cache.read("readings", key)) for key, (_, photo) in distinct.items())
        digests = {key: row_digest(entry[1]["values"]) for key, entry in stored if entry}
        if missing := {key: photo for key, photo in distinct.items() if key not in digests}:
            self._compute.start()
            from raytraits.prepare.photo_tasks import PhotoRequest, read_on_ray

            requests = [
                PhotoRequest(key, path, photo.content_digest, photo.frame, landmarks, photo.mask)
                for key, (path, photo) in missing.items()
                for landmarks in [self.landmarks(photo)]
            ]
            with self._progress.phase(TITLES[type(reading)], len(requests), "photos") as phase:
                for key, values in read_on_ray(requests, reading, self._compute):
                    distinct[key][1].cache.write("readings", key, {}, {"values": values})
                    digests[key] = row_digest(values)
                    phase.did()

        def row_at(row: int) -> Inputs:
            cache = distinct[keys[row]][1].cache
            return (cache.read("readings", keys[row]) or _missing_entry())[1]["values"]

        return cached_array(self._cache, [digests[key] for key in keys], row_at)

    def _arrays(self, photo: Photo) -> Arrays:
        return (photo.cache.read("photos", photo.key) or _missing_entry())[1]

    def _cache_of(self, path: Path) -> Cache:
        return self._shared if any(map(path.is_relative_to, self._public)) else self._cache

    def _stored(self, key: str, path: Path, content_digest: str) -> Photo | None:
        if (entry := (cache := self._cache_of(path)).read("photos", key)) is None:
            return None
        record, arrays = entry
        frame = record["frame"] and Frame(*record["frame"])
        crop_digest = row_digest(arrays["crop"]) if "crop" in arrays else b""
        finding, pose, patches = record["finding"], record["pose"], arrays.get("patches")
        return Photo(key, content_digest, finding, pose, frame, patches, crop_digest, cache)


def _missing_entry() -> NoReturn:
    raise RaytraitsError("A file of the cache was removed while it was in use. Run again.")
