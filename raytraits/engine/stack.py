"""Many crops as one array, in a file of the cache."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raytraits.learn.fit import Images


@dataclass(frozen=True)
class Stack:
    images: Images
    digests: NDArray[Any]  # (photos, 32 bytes)
    file: Path | None = None


def mapped(file: Path, shape: tuple[int, ...]) -> Images:
    # As a plain view, which Ray shares between workers; it would copy a memmap to each.
    return np.asarray(np.memmap(file, np.uint8, "r", shape=shape))
