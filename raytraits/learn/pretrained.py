"""The networks that build on a pretrained encoder: a head on its embeddings, and fine-tuning."""

import math
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from raytraits.learn.backbone import Backbone
from raytraits.learn.network import Network
from raytraits.learn.shapes import FinetuneShape, NeuralShape

# Features are scaled as if there were this many, so that the CNN's learning rates suit them too.
NOMINAL_FEATURES = 128
LEAST_SPREAD = 0.1  # of the features' mean spread
CALIBRATION_BATCH = 16


class Standardise(nn.Module):
    """Faces differ little in an encoder's eyes, so its features are mostly a constant."""

    mean: Tensor
    scale: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))

    def calibrate(self, features: Tensor) -> None:
        spread = features.std(0, correction=0)
        spread = spread.clamp(min=max(LEAST_SPREAD * spread.mean().item(), 1e-6))
        self.mean.copy_(features.mean(0))
        self.scale.copy_(math.sqrt(NOMINAL_FEATURES / len(spread)) / spread)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale


class NeuralHead(Network):
    calibration_faces = 1000

    def __init__(self, shape: NeuralShape, features: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.standardise = Standardise(features)
        self.hidden = nn.Linear(features, shape.hidden_units)
        self.add_head(shape.hidden_units, outputs, dropout)

    def features(self, inputs: Tensor) -> Tensor:
        """(faces, crops, layers, width) -> (faces, hidden units)"""
        return functional.relu(self.hidden(self.standardise(inputs.flatten(1))))

    def layers(self) -> Sequence[nn.Module]:
        return [self.hidden]

    def calibrate(self, inputs: Tensor) -> None:
        self.standardise.calibrate(inputs.flatten(1))


class Finetuned(Network):
    calibration_faces = 64
    has_idle_weights = True

    def __init__(self, shape: FinetuneShape, outputs: int, dropout: float) -> None:
        super().__init__()
        self.backbone = Backbone(shape.encoder)
        self.backbone.unfreeze(shape.top_blocks)
        size = shape.encoder.image_size
        with torch.no_grad():
            features = self._raw(torch.zeros(1, 3, size, size)).shape[1]
        self.standardise = Standardise(features)
        self.add_head(features, outputs, dropout)
        # A random head's first gradients would undo what the backbone knows.
        nn.init.zeros_(self.head.weight)

    def features(self, inputs: Tensor) -> Tensor:
        """(faces, 3, size, size) -> (faces, features)"""
        features: Tensor = self.standardise(self._raw(inputs))
        return features

    def calibrate(self, inputs: Tensor) -> None:
        batches = inputs.split(CALIBRATION_BATCH)
        self.standardise.calibrate(torch.cat([self._raw(batch) for batch in batches]))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()  # batch statistics would differ between group members
        return self

    def own_state(self) -> dict[str, Tensor]:
        """Without the frozen weights, which are in the encoder's own files."""
        trained = {name for name, weight in self.named_parameters() if weight.requires_grad}
        return {
            name: value
            for name, value in self.state_dict().items()
            if name in trained or not name.startswith("backbone.")
        }

    def _raw(self, pixels: Tensor) -> Tensor:
        pooled_and_top: Tensor = self.backbone(pixels)[:, :2]
        return pooled_and_top.flatten(1)
