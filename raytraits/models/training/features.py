"""What a closed-form model weighs: standardised readings and, with a kernel, their products."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

from raytraits.models.fit import Arrays, Inputs, Rows

Features = NDArray[np.float32]  # (faces, features)
# The products of all pairs of features are hashed into this many sums (Pham & Pagh 2013). A model
# can then hold a weight for each, where a kernel would need every training face's embedding.
PRODUCTS = 2**15
FACES_AT_ONCE = 64


def chosen(inputs: Inputs, rows: Rows, layers: int) -> Features:
    """Return these rows' measures, or the first `layers` layers of their embeddings."""
    return inputs[rows, :, :layers].reshape(len(rows), -1) if layers else inputs[rows]


def mean_of(values: NDArray[Any]) -> NDArray[Any]:
    """Return each column's mean over its known values, or 0 if it has none."""
    counts = (~np.isnan(values)).sum(0, dtype=values.dtype)
    return np.asarray(np.nansum(values, 0) / counts.clip(1))


def scale_of(centred: NDArray[Any], size: NDArray[Any]) -> NDArray[Any]:
    """Return what standardises each column, or 0 if it varies only as `size` is rounded."""
    spread = np.sqrt(mean_of(centred**2))
    return np.asarray(np.divide(1, spread, 0 * spread, where=spread > 1e-6 * np.abs(size)))


def standardised(centred: Features, scale: Features) -> Features:
    """A missing measure counts as the mean."""
    values = centred * scale
    values[np.isnan(values)] = 0
    return values


def of_length_one(values: Features) -> Features:
    return np.asarray(values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-12))


def hashed_products(values: Features, products: int = PRODUCTS) -> Features:
    """Return features whose kernel is about the square of these features' kernel."""
    hashed = np.empty((len(values), products // 2), np.complex64)
    for start in range(0, len(values), FACES_AT_ONCE):
        some = slice(start, start + FACES_AT_ONCE)
        first, second = (
            fft.rfft(np.ascontiguousarray(values[some] @ one))[:, 1:]
            for one in _hashes(values.shape[1], products)
        )
        hashed[some] = first * second * (2 / products) ** 0.5
    return hashed.view(np.float32)


@cache
def _hashes(features: int, products: int) -> list[sparse.csr_array]:
    # Stored models depend on these numbers, and NumPy promises never to change this generator's.
    draw = np.random.RandomState(0)
    return [
        sparse.csr_array((signs, (np.arange(features), places)), (features, products))
        for _ in range(2)
        for signs in [draw.choice(np.array([-1, 1], np.float32), features)]
        for places in [draw.permutation(max(products, features))[:features] % products]
    ]


def outputs(weights: Arrays, inputs: Inputs, rows: Rows) -> NDArray[np.float64]:
    """(faces, outputs): a model's ratings, or a classifier's logits."""
    raw = chosen(inputs, rows, weights["layers"].item())
    values = standardised(raw - weights["mean"], weights["scale"])
    blocks = {"weights": _gaussian_kernel(values, weights) if "support" in weights else values}
    if "products" in weights:
        blocks["directions"] = of_length_one(values)
        blocks["products"] = hashed_products(blocks["directions"], len(weights["products"]))
    parts = [_each_face(block, weights[name]) for name, block in blocks.items()]
    return np.asarray(sum(parts) + weights["offset"])


def _each_face(values: Features, weights: NDArray[Any]) -> NDArray[np.float64]:
    """Multiply in double precision, so that a face's neighbours cannot change its rounding."""
    starts = range(0, len(values), FACES_AT_ONCE)
    return np.concatenate(
        [values[at : at + FACES_AT_ONCE].astype(float) @ weights for at in starts]
    )


def _gaussian_kernel(values: Features, weights: Arrays) -> Features:
    """The kernel heads of releases before 0.3 hold their training faces, in steps of 1/24."""
    from scipy.spatial.distance import cdist

    distances = cdist(values, weights["support"] / 24, "sqeuclidean")
    distances /= max(1, np.count_nonzero(weights["scale"]))
    return np.asarray(np.exp(-weights["gamma"] * distances) / (2 * weights["gamma"]))
