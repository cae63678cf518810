"""Inspects, cuts, measures and embeds single photos as tasks of Ray Data."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2

from raytraits.data.faces.decoding import decode
from raytraits.data.faces.framing import Frame
from raytraits.data.faces.inspection import PREPARATION_VERSIONS, Inspection, inspect_photo
from raytraits.data.faces.landmark_model import find_landmark_model
from raytraits.data.faces.landmarks import Landmarks
from raytraits.data.faces.regions import Mask
from raytraits.data.faces.views import view
from raytraits.data.photos import read_photo
from raytraits.errors import RaytraitsError
from raytraits.files import file_digest
from raytraits.models.fit import Inputs
from raytraits.models.readings import Embedding, Reading
from raytraits.runtime.compute import Compute
from raytraits.runtime.data import map_on_ray
from raytraits.runtime.hardware import Placement
from raytraits.store.fits import VERSIONS

BYTES_AT_ONCE = 256_000_000
PHOTOS_AT_ONCE, EMBEDDED_AT_ONCE = 5_000, 2_000
PHOTOS_PER_TASK, EMBEDDED_PER_THREAD, EMBEDDED_PER_GPU_TASK = 40, 4, 64
# Threads share one copy of the encoder, which spares a laptop's memory. More would wait for Python.
MOST_THREADS = 4


@dataclass(frozen=True)
class PhotoRequest:
    key: str
    path: Path
    content_digest: str
    frame: Frame | None
    landmarks: Landmarks | None = None
    mask: Mask | None = None


Loaded = tuple[PhotoRequest, bytes]


def inspect_on_ray(
    requests: Sequence[PhotoRequest], size: int, model: Path, model_digest: str
) -> Iterator[tuple[str, Inspection]]:
    """Yield each request's key with its inspection, in any order."""
    return _map_photos(partial(_inspect, PREPARATION_VERSIONS, size, model, model_digest), requests)


def read_on_ray(
    requests: Sequence[PhotoRequest], reading: Reading, compute: Compute
) -> Iterator[tuple[str, Inputs]]:
    """Yield each request's key with what a model reads of its photo, in any order."""
    cut = partial(_view, PREPARATION_VERSIONS, reading)
    if not isinstance(reading, Embedding):
        yield from _map_photos(cut, requests)
        return
    hardware = compute.hardware
    placement = Placement(per_gpu=hardware.fits_per_gpu if hardware.gpus else 0)
    slots = placement.slots(hardware)
    # A cluster's nodes may have too few cores for an actor with several threads.
    actors = math.ceil(slots / MOST_THREADS) if compute.is_local and not hardware.gpus else slots
    cores, threads = slots // actors, math.ceil(slots / actors)  # so that no core is left idle
    embed = partial(_embed, VERSIONS, reading, threads)
    size = EMBEDDED_PER_GPU_TASK if hardware.gpus else threads * EMBEDDED_PER_THREAD
    for start in range(0, len(requests), EMBEDDED_AT_ONCE):
        # Cut first: the encoder loads once per batch, and few large photos would fit in one.
        views = list(_map_photos(cut, requests[start : start + EMBEDDED_AT_ONCE]))
        tasks = [dict(views[first : first + size]) for first in range(0, len(views), size)]
        if start == 0:
            compute.say_if_gpus_are_held("embedding")
        with compute.watching(placement, "embedding"):
            for embedded in map_on_ray(embed, tasks, 1, actors, placement.per_gpu, cores):
                yield from embedded


def _map_photos(task: Callable[[Loaded], Any], requests: Sequence[PhotoRequest]) -> Iterator[Any]:
    """Read the photos in batches that fit in memory, and run the task on each photo."""
    batch: list[Loaded] = []
    size = 0
    for request in requests:
        content = read_photo(request.path)
        if hashlib.sha256(content).hexdigest() != request.content_digest:
            raise RaytraitsError(f"{request.path} changed while it was being read. Run again.")
        batch.append((request, content))
        size += len(content)
        if size >= BYTES_AT_ONCE or len(batch) >= PHOTOS_AT_ONCE or request is requests[-1]:
            yield from map_on_ray(task, batch, PHOTOS_PER_TASK)
            batch, size = [], 0


def _inspect(
    versions: object, size: int, model: Path, model_digest: str, photo: Loaded
) -> tuple[str, Inspection]:
    _prepare_task(versions)
    (request, content), local_model = photo, _model_on_this_node(model, model_digest)
    return request.key, inspect_photo(decode(content), size, local_model, request.frame)


def _view(versions: object, reading: Reading, photo: Loaded) -> tuple[str, Inputs]:
    _prepare_task(versions)
    request, content = photo
    assert request.frame is not None
    return request.key, view(
        reading, decode(content), request.frame, request.landmarks, request.mask
    )


def _embed(
    versions: tuple[object, ...], reading: Embedding, threads: int, views: dict[str, Inputs]
) -> list[tuple[str, Inputs]]:
    # Imported here, so that the other work on photos needs no PyTorch.
    from raytraits.models.training.embedding import embed
    from raytraits.runtime.worker import prepare_worker

    embeddings = embed(reading, list(views.values()), prepare_worker(versions), threads)
    return list(zip(views, embeddings, strict=True))


def _prepare_task(driver_versions: object) -> None:
    cv2.setNumThreads(1)  # the task has one core
    if driver_versions != PREPARATION_VERSIONS:
        raise RaytraitsError(
            f"A node has preparation and library versions {PREPARATION_VERSIONS}, but the "
            f"driver has {driver_versions}. Install the same raytraits on every node."
        )


@cache
def _model_on_this_node(driver_model: Path, model_digest: str) -> Path:
    model = driver_model if driver_model.is_file() else find_landmark_model(announce=None)
    if file_digest(model) != model_digest:
        raise RaytraitsError(f"A worker's landmark model {model} differs from the driver's.")
    return model
