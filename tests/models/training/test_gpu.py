"""Needs only a GPU, PyTorch and pytest:  pytest --noconftest tests/models/training/test_gpu.py

The tests of fine-tuning also need transformers. None needs the network.
"""

import json
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from raytraits.models.cnn import Cnn
from raytraits.models.encoder_files import pin_encoder
from raytraits.models.exhaustion import is_out_of_memory
from raytraits.models.finetune import FinetuneShape
from raytraits.models.readings import Embedding
from raytraits.models.training.batches import CPU
from raytraits.models.training.embedding import embed
from raytraits.models.training.footprint import PROCESS_BYTES, training_bytes
from raytraits.models.training.gpus import check_gpus, open_gpu, use_repeatable_arithmetic
from raytraits.models.training.loop import train
from tests.toys import assert_same_weights, embed_one, toy_faces, toy_fit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
GPU = torch.device("cuda", 0)
IMAGES, LABELS = toy_faces()
LARGE = IMAGES.repeat(10, 1).repeat(10, 2)[:, :112, :112]


@pytest.fixture(autouse=True)
def repeatable_kernels(monkeypatch):
    use_repeatable_arithmetic()


@pytest.fixture
def dinov2(tmp_path, monkeypatch):
    """With random weights, and position embeddings for pictures larger than those it is given."""
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(hidden_size=192, num_hidden_layers=4, num_attention_heads=3)
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    stated = {"size": 112, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **k: pytest.fail("it used the network"))
    return pin_encoder(str(tmp_path), print)


def in_a_new_process(code):
    setting = "import torch; from raytraits.models.training.gpus import *; "
    return subprocess.run([sys.executable, "-c", setting + code], capture_output=True, text=True)


def test_a_gpu_with_resident_faces_matches_the_cpu():
    fit = toy_fit(LABELS, epochs=2, dropout=0, optimizer="sgd")
    on_gpu = train(fit, torch.tensor(IMAGES, device=GPU), device=GPU)
    assert_same_weights(train(fit, IMAGES).model, on_gpu.model, tolerance=1e-4)


def test_resuming_on_a_gpu_changes_nothing():
    fit, checkpoints = toy_fit(LABELS), []
    whole = train(fit, IMAGES, device=GPU, after_epoch=checkpoints.append)
    assert_same_weights(whole.model, train(fit, IMAGES, device=GPU, resume=checkpoints[2]).model)


def test_a_card_that_works_passes_the_check_which_puts_nothing_on_it():
    assert 0 < check_gpus("here") <= torch.cuda.mem_get_info(GPU)[1]
    assert open_gpu(0, "here") == GPU
    checked = in_a_new_process("check_gpus(''); print(torch._C._cuda_hasPrimaryContext(0))")
    assert checked.stdout.strip() == "False", checked.stderr


def test_a_full_card_is_called_full():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**42, device=GPU)
    assert is_out_of_memory(raised.value)
    torch.cuda.empty_cache()
    filler = torch.empty(torch.cuda.mem_get_info(GPU)[0] - 2**25, dtype=torch.uint8, device=GPU)
    refusal = in_a_new_process("open_gpu(0, 'this machine')").stderr
    del filler
    torch.cuda.empty_cache()
    assert "GpuInUseError: A GPU of this machine" in refusal


def test_convolutions_keep_all_the_bits_of_float32():
    generator = torch.Generator().manual_seed(0)
    maps, filters = (torch.randn(64, 64, side, side, generator=generator) for side in (32, 3))
    exact = torch.conv2d(maps.double(), filters.double())
    # TF32 would be wrong by about 0.03.
    assert (torch.conv2d(maps.to(GPU), filters.to(GPU)).cpu() - exact).abs().max() < 2e-3


def test_an_embedding_matches_the_cpus(dinov2):
    on_gpu, on_cpu = (embed_one(dinov2, LARGE[:2], device) for device in (GPU, CPU))
    assert abs(on_gpu - on_cpu).max() < 1e-4


def test_half_precision_is_close_and_ignores_a_photos_neighbours(dinov2):
    reading, photos = Embedding(dinov2, ("wide",), "float16"), list(LARGE[:20, None])
    together = np.array(embed(reading, photos, GPU))
    np.testing.assert_array_equal(embed(reading, photos[7:9], GPU), together[7:9])
    exact = np.array(embed(replace(reading, precision="float32"), photos, GPU))
    assert (together - exact).std() < 0.05 * exact.std(0).mean()


def test_all_of_dinov2_is_tuned_offline_and_gives_the_same_bits_again(dinov2):
    fit = replace(toy_fit(LABELS, epochs=2, learning_rate=1e-3), shape=FinetuneShape(dinov2, None))
    first, second = (train(fit, LARGE, device=GPU).model for _ in range(2))
    assert_same_weights(first, second)
    # Only a gradient that came back through every block moves the lowest layer's bias from zero.
    assert first.weights["backbone.model.embeddings.patch_embeddings.projection.bias"].any()


@pytest.mark.parametrize("top_blocks", ["cnn", 1, None])
def test_a_fit_stays_within_the_memory_that_was_reserved_for_it(top_blocks, dinov2):
    shape = Cnn(112) if top_blocks == "cnn" else FinetuneShape(dinov2, top_blocks)
    fit = replace(toy_fit(LABELS, epochs=1, batch_size=40, learning_rate=1e-4), shape=shape)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats(GPU)
    before = torch.cuda.memory_reserved(GPU)
    train(fit, LARGE, device=GPU)
    used = torch.cuda.max_memory_reserved(GPU) - before
    assert used < training_bytes(shape, LARGE, 40) - PROCESS_BYTES / 2  # the rest is CUDA's own
