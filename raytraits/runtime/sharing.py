"""Sends the faces to the worker processes."""

from collections.abc import Callable
from functools import partial

import ray

from raytraits.models.fit import Inputs
from raytraits.models.readings import Reading
from raytraits.store.arrays import InputArray, InputArrays, mapped

SharedInputs = dict[Reading, Callable[[], Inputs]]  # a worker calls these to get the arrays


def share(arrays: InputArrays, one_machine: bool) -> SharedInputs:
    return {reading: _share(array, one_machine) for reading, array in arrays.items()}


def _share(array: InputArray, one_machine: bool) -> Callable[[], Inputs]:
    """On one machine, workers map the cached file, so a large set need not fit in memory."""
    if one_machine and array.file:
        return partial(mapped, array.file, array.values.shape, array.values.dtype)
    stored = ray.put(array.values)
    return lambda: ray.get(stored)
