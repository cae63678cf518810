"""Gets stacks of faces to the workers."""

from collections.abc import Callable
from functools import partial

import ray

from raytraits.engine.stack import Stack, Stacks, mapped
from raytraits.learn.fit import Inputs
from raytraits.learn.shapes import Reading

Shared = dict[Reading, Callable[[], Inputs]]  # to be called on a worker


def share(stacks: Stacks, one_machine: bool) -> Shared:
    return {reading: _share(stack, one_machine) for reading, stack in stacks.items()}


def _share(stack: Stack, one_machine: bool) -> Callable[[], Inputs]:
    """On one machine, workers map the cached file, so a large set need not fit in memory."""
    if one_machine and stack.file:
        return partial(mapped, stack.file, stack.values.shape, stack.values.dtype)
    stored = ray.put(stack.values)
    return lambda: ray.get(stored)
