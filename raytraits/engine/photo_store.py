"""Inspects each photo once, and stacks crops into memory-mapped arrays."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from raytraits.data.framing import Frame
from raytraits.data.inspection import PREPARATION_VERSIONS, Finding
from raytraits.data.landmark_model import find_landmark_model
from raytraits.data.photos import read_photo
from raytraits.engine.cache import Cache
from raytraits.engine.compute import Compute
from raytraits.engine.stack import Stack, mapped
from raytraits.errors import RaytraitsError
from raytraits.files import atomically, digest, file_digest
from raytraits.progress import Progress


@dataclass(frozen=True, slots=True)
class Photo:
    """An inspection without its crop, small enough to hold for every photo."""

    key: str
    content_digest: str
    finding: Finding
    pose: str
    frame: Frame | None
    thumbnail: NDArray[np.uint8] | None
    crop_digest: bytes


class PhotoStore:
    def __init__(self, cache: Cache, size: int, compute: Compute, progress: Progress) -> None:
        self._cache, self._size, self._compute, self._progress = cache, size, compute, progress
        self._model = find_landmark_model(progress.say)
        self.model_digest = file_digest(self._model)
        self._method = digest(PREPARATION_VERSIONS, self.model_digest, size)

    def inspect(self, title: str, wanted: Sequence[tuple[Path, Frame | None]]) -> list[Photo]:
        """One result for each path. A frame says where to cut a photo that shows no face."""
        contents = {path: hashlib.sha256(read_photo(path)).hexdigest() for path, _ in wanted}
        keys = [digest(self._method, contents[path], frame) for path, frame in wanted]
        distinct = dict(zip(keys, wanted, strict=True))
        photos = {key: self._stored(key, contents[path]) for key, (path, _) in distinct.items()}
        if missing := [key for key, photo in photos.items() if photo is None]:
            self._compute.start()
            from raytraits.engine.photo_tasks import PhotoRequest, inspect_on_ray

            requests = [
                PhotoRequest(key, path, contents[path], frame)
                for key in missing
                for path, frame in [distinct[key]]
            ]
            with self._progress.phase(title, len(requests), "photos") as phase:
                for key, found in inspect_on_ray(
                    requests, self._size, self._model, self.model_digest
                ):
                    record = {"finding": found.finding, "pose": found.pose, "frame": found.frame}
                    arrays = {
                        name: value
                        for name, value in vars(found).items()
                        if isinstance(value, np.ndarray)
                    }
                    self._cache.write("photos", key, record, arrays)
                    photos[key] = self._stored(key, contents[distinct[key][0]])
                    phase.advance()
        return [photos[key] or _vanished() for key in keys]

    def stack(self, photos: Sequence[Photo]) -> Stack:
        shape = (len(photos), self._size, self._size, 3)
        digests = np.frombuffer(b"".join(photo.crop_digest for photo in photos), np.uint8)
        if not photos:
            return Stack(np.empty(shape, np.uint8), digests.reshape(-1, 32))
        path = self._cache.path("stacks", digest(digests))
        if not _holds(path, photos, int(np.prod(shape[1:]))):
            with atomically(path) as scratch, scratch.open("wb") as file:
                for photo in photos:
                    _, arrays = self._cache.read("photos", photo.key) or _vanished()
                    file.write(arrays["crop"].tobytes())
        return Stack(mapped(path, shape), digests.reshape(-1, 32), path)

    def _stored(self, key: str, content_digest: str) -> Photo | None:
        if (entry := self._cache.read("photos", key)) is None:
            return None
        record, arrays = entry
        frame = record["frame"] and Frame(*record["frame"])
        crop_digest = hashlib.sha256(arrays["crop"].data).digest() if "crop" in arrays else b""
        thumbnail = arrays.get("thumbnail")
        return Photo(
            key, content_digest, record["finding"], record["pose"], frame, thumbnail, crop_digest
        )


def _holds(path: Path, photos: Sequence[Photo], crop_bytes: int) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return all(hashlib.sha256(file.read(crop_bytes)).digest() == p.crop_digest for p in photos)


def _vanished() -> NoReturn:
    raise RaytraitsError("A cache entry vanished while it was in use. Run again.")
