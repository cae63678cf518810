"""A pretrained image network from transformers, as a function from pixels to features."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from raytraits.errors import RaytraitsError
from raytraits.models.encoder_files import folder_of, read_preparation
from raytraits.models.exhaustion import is_machines_fault
from raytraits.models.precision import VARIABLE, Precision
from raytraits.models.readings import MOST_LAYERS, Encoder
from raytraits.models.training.batches import CPU


class Backbone(nn.Module):
    """All its weights are frozen until `unfreeze` is called."""

    mean: Tensor
    spread: Tensor

    def __init__(self, encoder: Encoder, precision: Precision = "float32") -> None:
        super().__init__()
        self.name, folder = encoder.name, folder_of(encoder)
        with torch.random.fork_rng(devices=[]):
            self.model, missing = _load(encoder.name, str(folder), getattr(torch, precision))
        # A classifier's checkpoint has no pooler, and transformers would fill in a random one.
        if lacking := sorted(key for key in missing if not key.startswith("pooler.")):
            raise RaytraitsError(f"The encoder {self.name} lacks weights, such as {lacking[0]}.")
        self.has_pooler = not missing
        native_size = getattr(self.model.config, "image_size", encoder.image_size)
        self.resizes_positions = native_size != encoder.image_size
        self.requires_grad_(False).eval()
        _, mean, spread = read_preparation(folder)
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("spread", torch.tensor(spread).view(-1, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        """(faces, 3, size, size) -> (faces, layers, width)

        The pooled output, then each layer's mean over the picture, from the top layer down.
        """
        shares = (pixels + 2) / 4
        normalised = ((shares - self.mean) / self.spread).to(self.model.dtype)
        seen = self.model(pixel_values=normalised, output_hidden_states=True)
        layers = [layer.float() for layer in seen.hidden_states[1:][::-1][:MOST_LAYERS]]
        parts = [layer.mean(1) if layer.ndim == 3 else layer.mean((2, 3)) for layer in layers]
        pooled = getattr(seen, "pooler_output", None) if self.has_pooler else None
        parts.insert(0, seen.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1))
        # The lower layers of a convolutional network are narrower.
        width = max(part.shape[1] for part in parts)
        return torch.stack([functional.pad(part, (0, width - part.shape[1])) for part in parts], 1)

    def require_finite(self, features: Tensor) -> None:
        if not features.isfinite().all():
            precision = str(self.model.dtype).removeprefix("torch.")
            advice = (
                "Choose another encoder" if precision == "float32" else f"Set {VARIABLE}=float32"
            )
            raise RaytraitsError(f"{self.name} overflows in {precision}. {advice}.")

    def unfreeze(self, top_blocks: int | None) -> None:
        """Let the top blocks and all that follows them learn. None stands for all blocks."""
        weights, blocks = list(self.model.parameters()), list(_blocks(self.model))
        if top_blocks is not None:
            if top_blocks > len(blocks):
                raise RaytraitsError(
                    f"top_blocks: {self.name} has {len(blocks)} blocks; give at most that, or all."
                )
            first = next(blocks[-top_blocks].parameters())
            weights = weights[[weight is first for weight in weights].index(True) :]
        for weight in weights:
            weight.requires_grad_(True)
        # DINOv2 resizes these, and on CUDA the gradient of that differs from run to run.
        for name, weight in self.model.named_parameters():
            if self.resizes_positions and "position_embedding" in name:
                weight.requires_grad_(False)


@torch.no_grad()
def checked_backbone(
    encoder: Encoder, device: torch.device = CPU, precision: Precision = "float32"
) -> Backbone:
    """Load the encoder, and refuse it unless it encodes a picture the same way twice."""
    backbone, size = Backbone(encoder, precision).to(device), encoder.image_size
    noise = torch.rand(1, 3, size, size, generator=torch.Generator().manual_seed(0)).to(device)
    try:
        first, second = backbone(noise), backbone(noise)
    except (TypeError, ValueError, AttributeError, RuntimeError) as error:
        if is_machines_fault(error):
            raise
        raise RaytraitsError(f"{encoder.name} cannot encode a picture: {error}") from None
    backbone.require_finite(first)
    if not torch.allclose(first, second, rtol=1e-3, atol=1e-3):
        raise RaytraitsError(
            f"{encoder.name} answers differently each time, as masked autoencoders do. "
            "Choose another encoder."
        )
    return backbone


def _load(name: str, folder: str, dtype: torch.dtype) -> tuple[Any, set[str]]:
    from transformers import AutoConfig, AutoModel

    safely: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    try:
        with quiet_transformers():
            config = AutoConfig.from_pretrained(folder, **safely)
            model, loading = AutoModel.from_pretrained(
                folder,
                config=getattr(config, "vision_config", config),  # without any text tower
                # Stated, since a config may name an attention kernel to fetch from the Hub.
                attn_implementation="eager",
                use_kernels=False,  # on CUDA, it would fetch native code from the Hub
                dtype=dtype,
                use_safetensors=True,
                output_loading_info=True,
                **safely,
            )
    except Exception as error:  # a wrong config can make transformers raise anything
        if is_machines_fault(error):
            raise
        cause = " ".join(str(error).split())[:300]
        raise RaytraitsError(f"transformers cannot load the encoder {name}: {cause}") from None
    return model, set(loading["missing_keys"])


@contextmanager
def quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _blocks(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        yield from child if isinstance(child, nn.ModuleList) else _blocks(child)
