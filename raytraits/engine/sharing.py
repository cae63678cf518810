"""Gets a stack of faces to the workers."""

from collections.abc import Callable
from functools import partial

import ray

from raytraits.engine.stack import Stack, mapped
from raytraits.learn.fit import Images

SharedImages = Callable[[], Images]  # to be called on a worker


def share(stack: Stack, one_machine: bool) -> SharedImages:
    """On one machine, workers map the cached file, so a large set need not fit in memory."""
    if one_machine and stack.file:
        return partial(mapped, stack.file, stack.images.shape)
    stored = ray.put(stack.images)
    return lambda: ray.get(stored)
