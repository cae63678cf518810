"""Convolution and 2 x 2 max pooling as one step, for training on a CPU.

Only one output in four wins its pool, and ReLU silences many of the winners. The others have no
gradient, so this backward pass skips them where PyTorch's multiplies their zeros.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from raytraits.learn.vectors import LANES, add_scaled

BAND = 64  # pooled places at a time, so that their inputs stay in the first-level cache


class PooledConvolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """(faces, before, height, width) -> (faces, after, height / 2, width / 2)"""
        convolved = functional.conv2d(maps, weight, bias, padding=weight.shape[-1] // 2)
        pooled, winners = functional.max_pool2d_with_indices(convolved, (2, 2))
        context.save_for_backward(maps, weight, winners)
        return pooled

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        maps, weight, winners = (_channels_last(saved) for saved in context.saved_tensors)
        (_, height, width, before), size = maps.shape, weight.shape[1]
        # In channels-last memory, each row of a filter meets one unbroken run of the maps.
        run, edge = size * before, size // 2
        vectors = math.ceil(run / LANES)
        filters = functional.pad(weight.flatten(2), (0, vectors * LANES - run))
        spare = math.ceil((vectors * LANES - run) / before)  # columns that the last vector reaches
        padded = functional.pad(maps, (0, 0, edge, edge + spare, edge, edge))
        rows, columns = np.indices([side + 2 * edge - size + 1 for side in (height, width)])
        corners = (rows * padded.stride(1) + columns * before).ravel()

        to_maps = context.needs_input_grad[0]
        filters_gradient = torch.zeros_like(filters)
        maps_gradient = torch.zeros_like(padded) if to_maps else padded
        by_place = _channels_last(gradient).flatten(1, 2), winners.flatten(1, 2)
        tensors = *by_place, padded, filters, maps_gradient, filters_gradient
        _kernel(size, vectors, to_maps)(corners, *(tensor.numpy() for tensor in tensors))
        unpadded = maps_gradient[:, edge : edge + height, edge : edge + width]
        return (
            unpadded.permute(0, 3, 1, 2) if to_maps else None,
            filters_gradient[..., :run].reshape(weight.shape).permute(0, 3, 1, 2),
            by_place[0].sum((0, 1)),
        )


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.detach().permute(0, 2, 3, 1).contiguous()


@cache
def _kernel(size: int, vectors: int, to_maps: bool) -> Callable[..., None]:
    """Compiled for each size of filter, so that the inner loops unroll."""

    def add_gradients(
        corners: Any,
        gradient: Any,
        winners: Any,
        maps: Any,
        filters: Any,
        maps_gradient: Any,
        filters_gradient: Any,
    ) -> None:
        (faces, places, channels), (_, height, width, depth) = gradient.shape, maps.shape
        live = np.empty(BAND, np.uint64)
        for face in range(faces):
            for first in range(0, places, BAND):
                for channel in range(channels):
                    count = 0
                    # Counted without a branch, which the processor would guess wrongly.
                    for place in range(first, min(first + BAND, places)):
                        live[count] = place
                        count += gradient[face, place, channel] != 0
                    for index in range(count):
                        scale = gradient[face, live[index], channel]
                        corner = corners[winners[face, live[index], channel]]
                        for row in range(size):
                            for vector in range(vectors):
                                at = corner + (face * height + row) * width * depth + vector * LANES
                                own = ((channel * size + row) * vectors + vector) * LANES
                                add_scaled(filters_gradient, own, maps, at, scale)
                                if to_maps:
                                    add_scaled(maps_gradient, at, filters, own, scale)

    compiled: Callable[..., None] = numba.njit(add_gradients)
    return compiled
