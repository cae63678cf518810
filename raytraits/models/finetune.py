"""A pretrained encoder whose top blocks, or all of them, are trained under a linear head."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from raytraits.models.base import Pin, Shape
from raytraits.models.families import NetworkShape, OnEncoder, describe_encoder
from raytraits.models.precision import Precision
from raytraits.models.readings import Crops, Encoder

if TYPE_CHECKING:
    from raytraits.models.training.networks import Network


@dataclass(frozen=True)
class FinetuneShape(NetworkShape):
    stored_as = "finetune"
    libraries = ("torch", "transformers")
    timed_faces = 2

    encoder: Encoder
    top_blocks: int | None  # None trains all blocks, and what lies below them

    @property
    def reads(self) -> Crops:
        return Crops(self.encoder.image_size)

    def build(self, row_shape: Sequence[int], outputs: int, dropout: float = 0.0) -> "Network":
        from raytraits.models.training.networks import Finetuned

        return Finetuned(self.encoder, self.top_blocks, outputs, dropout)


@dataclass(frozen=True)
class Finetune(OnEncoder):
    shapes = (FinetuneShape,)
    in_plain_words = (
        "an encoder, which is a large network trained beforehand on many images, is trained "
        "further to predict the ratings"
    )

    top_blocks: int | Literal["all"] = 2

    def __post_init__(self) -> None:
        if self.top_blocks != "all" and self.top_blocks < 1:
            raise ValueError(f"top_blocks {self.top_blocks} is too small; give 1 or more, or all")

    @property
    def idle_settings(self) -> dict[str, Any]:
        return {"frozen_layers": 0}  # top_blocks does the freezing

    def shape(self, pin: Pin, precision: Precision) -> Shape:
        from raytraits.models.training.backbone import checked_backbone

        blocks = None if self.top_blocks == "all" else self.top_blocks
        # Refuse now what would otherwise stop the study at this model's first fit.
        checked_backbone(encoder := pin(self.encoder)).unfreeze(blocks)
        return FinetuneShape(encoder, blocks)

    def describe(self, stored: Mapping[str, Any], unit: str) -> str:
        blocks = {"all": "blocks all", 1: "top block"}.get(
            self.top_blocks, f"top {self.top_blocks} blocks"
        )
        encoder = describe_encoder(stored["encoder"])
        return f"a linear head on the encoder {encoder}, with its {blocks} fine-tuned"
