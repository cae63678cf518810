"""What a model keeps of its training photos, and whether a given photo was one of them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from raytraits.data.faces.codes import encode, recognise
from raytraits.data.faces.copies import Fingerprints
from raytraits.inference.bundle import TRAINING_SET, read_arrays, write_arrays
from raytraits.models.fit import Arrays
from raytraits.results.format import plain_errors

LOOKS = ("mean", "precision", "limit")
THUMBNAIL_DISTANCE = 2.0  # in grey levels, as a root mean square


def write_training_set(
    models: Path, fingerprints: dict[str, Fingerprints], looks: Arrays, notice: str
) -> None:
    write_arrays(models / TRAINING_SET, _encoded(fingerprints) | looks, {"notice": notice})


class TrainingSet:
    """The photos of these data sets, from a models folder of any format."""

    def __init__(self, models: Path, datasets: list[str], preparation: int) -> None:
        stored, about = read_arrays(models / TRAINING_SET)
        self._thumbnails, self._codes = None, []
        with plain_errors(models / TRAINING_SET):
            self.looks = {name: stored[name] for name in LOOKS}
            if preparation == 1:  # it holds signed sums of each whole photo's thumbnail
                sums = np.concatenate([stored[f"photos/{name}"] for name in datasets])
                self._thumbnails = stored["signs"], sums
                return
            if about["format_version"] == 1:  # it holds the fingerprints themselves
                stored = _encoded({name: stored[f"photos/{name}"] for name in datasets})
            self._codes = [(stored[f"codes/{n}"], stored[f"limits/{n}"]) for n in datasets]

    def holds(self, patches: NDArray[Any]) -> NDArray[np.bool_]:
        """Tell which photos are among them, or are copies of one that is."""
        if self._thumbnails is None:
            return np.asarray(np.any([recognise(patches, *one) for one in self._codes], 0))
        signs, known = self._thumbnails
        nearest = [cdist([sums], known).min() for sums in patches.astype(float) @ signs]
        return np.asarray(np.array(nearest) <= THUMBNAIL_DISTANCE * signs.size**0.5)


def _encoded(fingerprints: dict[str, Fingerprints]) -> Arrays:
    arrays: Arrays = {}
    for name, own in fingerprints.items():
        arrays[f"codes/{name}"], arrays[f"limits/{name}"] = encode(own)
    return arrays
