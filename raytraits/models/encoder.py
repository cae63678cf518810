"""A frozen pretrained encoder with a kernel, ridge or neural head."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from raytraits.models import families
from raytraits.models.base import Pin, Shape, in_words
from raytraits.models.families import NetworkShape, OnEncoder, RidgeShape
from raytraits.models.precision import Precision
from raytraits.models.readings import MOST_LAYERS, CropName, Embedding
from raytraits.models.settings import AnySettings, KernelSettings, LayerSettings, Settings, Task

if TYPE_CHECKING:
    from raytraits.models.training.networks import Network

# Solving on an embedding takes memory in the square of the faces, and time in their cube.
MOST_RIDGE_FACES = 10_000


@dataclass(frozen=True)
class NeuralShape(NetworkShape):
    stored_as = "neural"
    reads: Embedding
    hidden_units: int

    def build(self, row_shape: Sequence[int], outputs: int, dropout: float = 0.0) -> "Network":
        from raytraits.models.training.networks import NeuralHead

        return NeuralHead(math.prod(row_shape), self.hidden_units, outputs, dropout)


@dataclass(frozen=True)
class FrozenEncoder(OnEncoder):
    shapes = (NeuralShape, RidgeShape)
    in_plain_words = (
        "an encoder, which is a large network trained beforehand on many images, turns each photo "
        "into a list of numbers. A small model learns to predict the ratings from those numbers"
    )

    head: Literal["kernel", "ridge", "neural"] = "kernel"
    crops: tuple[CropName, ...] = field(default=("wide", "tight"), metadata={"min_length": 1})
    hidden_units: int = field(default=128, metadata={"ge": 1, "le": 8192})

    def __post_init__(self) -> None:
        if len(set(self.crops)) < len(self.crops):
            raise ValueError("crops names the same crop twice")

    @property
    def settings_type(self) -> type[AnySettings]:
        return {"kernel": KernelSettings, "ridge": LayerSettings}.get(self.head, Settings)

    @property
    def default_space(self) -> Mapping[str, Any]:
        layers = {"top_layers": {"low": 2, "high": MOST_LAYERS}}
        gamma = {"gamma": {"low": 0.1, "high": 1.0, "log": True}} if self.head == "kernel" else {}
        return families.PENALTY_SPACE | layers | gamma

    @property
    def idle_settings(self) -> dict[str, Any]:
        return {"augmentation": 0} if self.head == "neural" else {}  # embeddings are fixed

    @property
    def options(self) -> dict[str, Any]:
        idle = () if self.head == "neural" else ("hidden_units",)
        return {name: value for name, value in super().options.items() if name not in idle}

    @property
    def title(self) -> str:
        return f"the {self.head} head"

    @property
    def stage_settings(self) -> tuple[str, ...]:
        return ("top_layers",)

    @property
    def leaves_people_out(self) -> bool:
        return self.head != "neural"

    def shape(self, pin: Pin, precision: Precision) -> Shape:
        reads = Embedding(pin(self.encoder), self.crops, precision)
        return NeuralShape(reads, self.hidden_units) if self.head == "neural" else RidgeShape(reads)

    def check_faces(self, count: int) -> None:
        if self.head != "neural" and count > MOST_RIDGE_FACES:
            raise ValueError(
                f"this head takes up to {MOST_RIDGE_FACES:,} photos, and the target has "
                f"{count:,}. Give it head: neural."
            )

    def describe(self, stored: Mapping[str, Any], unit: str) -> str:
        kernel = "quadratic" if families.averages_penalties(stored) else "Gaussian"
        head = {
            "kernel": f"ridge regression with a {kernel} kernel",
            "ridge": "ridge regression",
            "neural": f"network with {self.hidden_units} hidden units",
        }[self.head]
        encoder = families.describe_encoder(stored["reads"]["encoder"])
        crops = in_words([f"a {crop}" for crop in self.crops])
        words = f"a {head} on the embeddings of {crops} crop from the frozen encoder {encoder}"
        words += f", which computed in {stored['reads']['precision']}"
        penalty = families.describe_penalty(stored, unit)
        return words if self.head == "neural" else f"{words}. {penalty}"

    def describe_training(self, tasks: Sequence[Task]) -> str:
        return super().describe_training(tasks) or families.describe_ridge_classifiers(tasks)

    def holds_faces(self, stored: Mapping[str, Any]) -> bool:
        return self.head == "kernel" and not families.averages_penalties(stored)
