"""The sparse backward pass against PyTorch's own."""

import pytest
import torch
from torch.nn import functional

from raytraits.learn.pooled_convolution import PooledConvolution


def dense(maps, weight, bias):
    convolved = functional.conv2d(maps, weight, bias, padding=weight.shape[-1] // 2)
    return functional.max_pool2d(convolved, 2)


def gradients(pooled, given, loss=lambda output: output.relu().square().sum()):
    return torch.autograd.grad(loss(pooled(*given)), [one for one in given if one.requires_grad])


def noise(faces, before, after, side, kernel):
    generator = torch.Generator().manual_seed(0)
    shapes = (faces, before, side, side), (after, before, kernel, kernel), (after,)
    return [torch.randn(shape, generator=generator).requires_grad_() for shape in shapes]


def assert_same_gradients(given, **options):
    ours = gradients(PooledConvolution.apply, given, **options)
    for own, theirs in zip(ours, gradients(dense, given, **options), strict=True):
        torch.testing.assert_close(own, theirs, rtol=0, atol=1e-5 * theirs.abs().max().item())


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize(
    "faces, before, after, side, kernel",
    [
        (3, 3, 16, 64, 5),
        (2, 16, 32, 32, 5),
        (1, 1, 1, 2, 1),
        (2, 7, 5, 19, 3),  # an odd side, and pooled places that do not fill the last band
        (2, 5, 3, 10, 4),
        (2, 2, 3, 3, 7),  # a filter that is larger than the maps
    ],
)
def test_gradients_are_those_of_pytorch(layout, faces, before, after, side, kernel):
    maps, weight, bias = noise(faces, before, after, side, kernel)
    assert_same_gradients([one.contiguous(memory_format=layout) for one in (maps, weight)] + [bias])


def test_pixels_need_no_gradient():
    maps, weight, bias = noise(3, 3, 16, 16, 5)
    assert_same_gradients([maps.detach(), weight, bias])


def test_a_gradient_without_zeros_is_passed_whole():
    assert_same_gradients(noise(2, 16, 32, 32, 5), loss=torch.sum)


def test_a_diverged_gradient_is_not_skipped():
    given = noise(1, 3, 16, 16, 5)
    _, weight, _ = gradients(PooledConvolution.apply, given, lambda out: out.sum() * torch.nan)
    assert weight.isnan().all()
