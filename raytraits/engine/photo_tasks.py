"""Inspects photos in Ray Data map tasks. Their bytes travel with the task: no shared disk."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import ray.data

from raytraits.data.framing import Frame
from raytraits.data.inspection import PREPARATION_VERSIONS, Inspection, inspect_photo
from raytraits.data.landmark_model import find_landmark_model
from raytraits.data.photos import read_photo
from raytraits.engine.ray_session import quiet_ray
from raytraits.errors import RaytraitsError
from raytraits.files import file_digest

BYTES_AT_ONCE = 256_000_000
PHOTOS_AT_ONCE = 5_000
PHOTOS_PER_TASK = 40


@dataclass(frozen=True)
class PhotoRequest:
    key: str
    path: Path
    content_digest: str
    frame: Frame | None


def inspect_on_ray(
    requests: Sequence[PhotoRequest], size: int, model: Path, model_digest: str
) -> Iterator[tuple[str, Inspection]]:
    """Yield each request's key with its inspection, in any order."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    inspect = partial(
        _inspect_block,
        size=size,
        model=model,
        model_digest=model_digest,
        versions=PREPARATION_VERSIONS,
    )
    for rows in _loads(requests):
        starts = range(0, len(rows), PHOTOS_PER_TASK)
        blocks = [pa.Table.from_pylist(rows[start : start + PHOTOS_PER_TASK]) for start in starts]
        with quiet_ray():
            inspected: Any = ray.data.from_arrow(blocks).map_batches(
                inspect, batch_size=None, batch_format="pyarrow"
            )
            for block in inspected.iter_batches(batch_size=None, batch_format="pyarrow"):
                for row in block.to_pylist():
                    if row["error"]:
                        raise RaytraitsError(row["error"])
                    yield row["key"], _unpack(row, size)


def _loads(requests: Sequence[PhotoRequest]) -> Iterator[list[dict[str, Any]]]:
    rows: list[dict[str, Any]] = []
    held = 0
    for request in requests:
        content = read_photo(request.path)
        if hashlib.sha256(content).hexdigest() != request.content_digest:
            raise RaytraitsError(f"{request.path} changed while it was being read. Run again.")
        rows.append({"key": request.key, "content": content, "frame": list(request.frame or ())})
        held += len(content)
        if held >= BYTES_AT_ONCE or len(rows) >= PHOTOS_AT_ONCE or request is requests[-1]:
            yield rows
            rows, held = [], 0


def _inspect_block(block: Any, size: int, model: Path, model_digest: str, versions: object) -> Any:
    cv2.setNumThreads(1)  # the task has one core
    results = []
    try:
        if versions != PREPARATION_VERSIONS:
            raise RaytraitsError(
                f"A node has preparation, OpenCV and dlib versions {PREPARATION_VERSIONS}, but the "
                f"driver has {versions}. Install the same raytraits on every node."
            )
        local_model = _model_on_this_node(model, model_digest)
        for row in block.to_pylist():
            frame = Frame(*row["frame"]) if row["frame"] else None
            inspection = inspect_photo(row["content"], size, local_model, frame)
            results.append({"key": row["key"], **_pack(inspection)})
    except RaytraitsError as error:  # passed as data, so that Ray wraps no traceback around it
        results = [{"error": str(error)}]
    return pa.Table.from_pylist(results, schema=_RESULT)


@cache
def _model_on_this_node(drivers_model: Path, model_digest: str) -> Path:
    model = drivers_model if drivers_model.is_file() else find_landmark_model(announce=None)
    if file_digest(model) != model_digest:
        raise RaytraitsError(f"A worker's landmark model {model} differs from the driver's.")
    return model


_RESULT = pa.schema(
    [(name, pa.string()) for name in ("key", "error", "finding", "pose")]
    + [("frame", pa.list_(pa.float64())), ("crop", pa.binary()), ("thumbnail", pa.binary())]
)


def _pack(inspection: Inspection) -> dict[str, Any]:
    fields = vars(inspection).items()
    return {
        name: value.tobytes() if isinstance(value, np.ndarray) else value for name, value in fields
    }


def _unpack(row: dict[str, Any], size: int) -> Inspection:
    return Inspection(
        row["finding"],
        row["pose"],
        row["frame"] and Frame(*row["frame"]),
        row["crop"] and np.frombuffer(row["crop"], np.uint8).reshape(size, size, 3),
        row["thumbnail"] and np.frombuffer(row["thumbnail"], np.uint8),
    )
