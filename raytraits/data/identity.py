"""Works out which photos must stay together: those of one person, and copies of one photo."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from raytraits.data.text import loose_id

Thumbnails = NDArray[np.uint8]  # (photos, pixels)
# Thumbnails whose grey levels differ by less than this (root mean square) show the same photo,
# even if it was resized or saved again.
COPY_DISTANCE = 2.0


def find_copies(thumbnails: Thumbnails, among: Thumbnails) -> list[tuple[int, int]]:
    """Pairs of a position in `thumbnails` and a position in `among` that show the same photo."""
    if not (len(thumbnails) and len(among)):
        return []
    radius = COPY_DISTANCE * among.shape[1] ** 0.5
    index = NearestNeighbors(radius=radius, algorithm="brute").fit(among.astype(np.float32))
    found = index.radius_neighbors(thumbnails.astype(np.float32), return_distance=False)
    return [(row, int(other)) for row, others in enumerate(found) for other in others]


def find_identical(thumbnails: Thumbnails) -> list[tuple[int, int]]:
    """Exact copies only, in linear time, for sets too large to compare in pairs."""
    first: dict[bytes, int] = {}
    return [(row, first.setdefault(pixels.tobytes(), row)) for row, pixels in enumerate(thumbnails)]


def group_names(people: Sequence[str], copies: Sequence[tuple[int, int]]) -> NDArray[np.str_]:
    """Per photo, the least id among all the people that a chain of copies links to it."""
    names, person = np.unique([loose_id(name) for name in people], return_inverse=True)
    ends = person[np.array(copies, dtype=int).reshape(-1, 2)].T
    links = coo_array((np.ones(len(copies)), tuple(ends)), shape=(len(names), len(names)))
    _, component = connected_components(links, directed=False)
    _, least = np.unique(component, return_index=True)
    groups: NDArray[np.str_] = names[least[component[person]]]
    return groups
