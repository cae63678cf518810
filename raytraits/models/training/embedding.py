"""Embeds photos with a frozen encoder, as fast as a CPU or GPU can."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial

import numpy as np
import torch
from torch import nn

from raytraits.models.fit import Images, Inputs
from raytraits.models.precision import Precision
from raytraits.models.readings import Embedding, Encoder
from raytraits.models.training.backbone import Backbone, checked_backbone, quiet_transformers
from raytraits.models.training.batches import CPU, as_pixels

GPU_BATCH = 16  # photos


def embed(
    reading: Embedding, photos: Sequence[Images], device: torch.device = CPU, threads: int = 1
) -> list[Inputs]:
    """For each photo, (crops, size, size, RGB) -> (crops, layers, width).

    Each batch has one thread, and the threads share one copy of the weights. On a CPU a batch is
    one photo, so that neither its neighbours nor the number of cores can change its rounding.
    """
    size, callers_threads = 1 if device == CPU else GPU_BATCH, torch.get_num_threads()
    batches = [photos[start : start + size] for start in range(0, len(photos), size)]
    torch.set_num_threads(1)
    try:
        work = partial(embed_batch, frozen(reading.encoder, reading.precision, device), size)
        # Each thread has its own count of threads to compute with.
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return [one for batch in pool.map(work, batches) for one in batch]
    finally:
        torch.set_num_threads(callers_threads)


@torch.inference_mode()
def embed_batch(backbone: Backbone, size: int, photos: Sequence[Images]) -> Inputs:
    """A short batch is filled up, since a GPU chooses its kernels by the size of a batch."""
    crops = np.concatenate([*photos, *[photos[0]] * (size - len(photos))])
    features = backbone(as_pixels(torch.tensor(crops, device=backbone.mean.device)))
    backbone.require_finite(features)
    values: Inputs = features.unflatten(0, (size, -1))[: len(photos)].cpu().numpy()
    return values


@cache
def frozen(encoder: Encoder, precision: Precision, device: torch.device) -> Backbone:
    backbone = checked_backbone(encoder, device, precision)
    with suppress(ValueError), quiet_transformers():  # some architectures keep their own attention
        backbone.model.set_attn_implementation("sdpa")
    if device != CPU:
        return backbone
    # No gradient is computed. But a product with a weight that needs none may copy that weight
    # once for every token, which took most of the time in SigLIP's pooling head.
    backbone.requires_grad_(True)
    if precision == "float32" and torch.backends.mkldnn.is_available():
        # PyTorch sends only its mkldnn layout through oneDNN, which can be twice as fast.
        for layer in backbone.modules():
            if isinstance(layer, nn.Linear):
                layer.register_forward_pre_hook(lambda _, inputs: inputs[0].to_mkldnn())
                layer.register_forward_hook(lambda _, inputs, output: output.to_dense())
    return backbone
