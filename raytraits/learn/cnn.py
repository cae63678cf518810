"""The small CNN: blocks of convolution and pooling, then one hidden layer."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from raytraits.learn.network import Network
from raytraits.learn.shapes import CnnShape

LARGEST_SPARSE_FILTER = 1000  # weights; beyond it PyTorch's dense backward pass is as fast


class MapNorm(nn.GroupNorm):
    """Each map of each face by itself: batch statistics would differ between group members."""

    def forward(self, input: Tensor) -> Tensor:
        # Four times as fast as the channels-last kernel, both copies included.
        return super().forward(input.contiguous()).contiguous(memory_format=torch.channels_last)


class Block(nn.Module):
    def __init__(self, before: int, after: int, shape: CnnShape) -> None:
        super().__init__()
        kernel = shape.kernel_size
        self.convolve = nn.Conv2d(before, after, kernel, padding=kernel // 2)
        self.normalise = MapNorm(after, after) if shape.normalise else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        # Pooling first leaves a quarter of the values to the steps after it.
        return functional.relu(self.normalise(self._pooled(maps)))

    def _pooled(self, maps: Tensor) -> Tensor:
        weight, bias = self.convolve.weight, self.convolve.bias
        if self.training and maps.is_cpu and weight[0].numel() <= LARGEST_SPARSE_FILTER:
            from raytraits.learn.pooled_convolution import PooledConvolution  # a GPU needs no Numba

            pooled: Tensor = PooledConvolution.apply(maps, weight, bias)  # type: ignore[no-untyped-call]
            return pooled
        return functional.max_pool2d(self.convolve(maps), 2)


class Cnn(Network):
    def __init__(self, shape: CnnShape, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.mirror = shape.mirror
        sizes = pairwise((3, *shape.channels))
        self.blocks = nn.Sequential(*(Block(before, after, shape) for before, after in sizes))
        self.hidden = nn.Linear(shape.channels[-1] * shape.last_side**2, shape.hidden_units)
        self.add_head(shape.hidden_units, outputs, dropout)

    def features(self, inputs: Tensor) -> Tensor:
        """(faces, 3, size, size) -> (faces, hidden units)"""
        if self.mirror and not self.training:
            return (self._one_view(inputs) + self._one_view(inputs.flip(3))) / 2
        return self._one_view(inputs)

    def layers(self) -> Sequence[nn.Module]:
        return [*self.blocks, self.hidden]

    def _one_view(self, pixels: Tensor) -> Tensor:
        # In channels-last memory this order of features needs no copy.
        return functional.relu(self.hidden(self.blocks(pixels).permute(0, 2, 3, 1).flatten(1)))
