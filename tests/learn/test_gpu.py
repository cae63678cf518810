"""Needs only a GPU, PyTorch and pytest:  pytest --noconftest tests/learn/test_gpu.py"""

import pytest
import torch

from raytraits.learn.loop import train
from tests.toys import assert_same_weights, toy_faces, toy_fit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
GPU = torch.device("cuda", 0)
IMAGES, LABELS = toy_faces()


@pytest.fixture(autouse=True)
def repeatable_kernels(monkeypatch):
    monkeypatch.setattr("raytraits.learn.cnn.LARGEST_SPARSE_FILTER", 0)  # which needs no Numba
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


def test_a_gpu_with_resident_faces_matches_the_cpu():
    fit = toy_fit(LABELS, epochs=2, dropout=0, optimizer="sgd")
    on_gpu = train(fit, torch.tensor(IMAGES, device=GPU), device=GPU)
    assert_same_weights(train(fit, IMAGES).model, on_gpu.model, tolerance=1e-4)


def test_resuming_on_a_gpu_changes_nothing():
    fit, checkpoints = toy_fit(LABELS), []
    whole = train(fit, IMAGES, device=GPU, after_epoch=checkpoints.append)
    assert_same_weights(whole.model, train(fit, IMAGES, device=GPU, resume=checkpoints[2]).model)
