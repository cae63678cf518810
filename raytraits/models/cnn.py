"""The small CNN: blocks of convolution and pooling, then one hidden layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from raytraits.models.base import Kind, in_words
from raytraits.models.families import NetworkShape
from raytraits.models.readings import Crops

if TYPE_CHECKING:
    from raytraits.models.training.networks import Network


@dataclass(frozen=True)
class Cnn(Kind, NetworkShape):
    stored_as = own_section = "cnn"
    mixed_precision = True
    in_plain_words = "a small convolutional network learns from the pixels of each face"

    image_size: int = field(default=64, metadata={"ge": 8, "le": 512})
    first_channels: int = field(default=16, metadata={"ge": 1, "le": 1024})
    second_channels: int = field(default=32, metadata={"ge": 1, "le": 1024})
    third_channels: int = field(default=64, metadata={"ge": 0, "le": 1024})
    kernel_size: int = field(default=3, metadata={"ge": 1, "le": 15})
    hidden_units: int = field(default=128, metadata={"ge": 1, "le": 8192})
    normalise: bool = True
    mirror: bool = True

    def __post_init__(self) -> None:
        if self.last_side < (least := 2 if self.normalise else 1):
            blocks = len(self.channels)
            raise ValueError(
                f"image_size {self.image_size} is too small for {blocks} blocks; give at least "
                f"{least * 2**blocks}"
            )

    @property
    def reads(self) -> Crops:
        return Crops(self.image_size)

    @property
    def channels(self) -> tuple[int, ...]:
        return tuple(filter(None, (self.first_channels, self.second_channels, self.third_channels)))

    @property
    def last_side(self) -> int:
        """The side of the last block's feature maps."""
        side = self.image_size
        for _ in self.channels:
            side = (side + 1 - self.kernel_size % 2) // 2  # an even kernel adds a row and a column
        return side

    def build(self, row_shape: Sequence[int], outputs: int, dropout: float = 0.0) -> "Network":
        from raytraits.models.training.networks import ConvNet

        return ConvNet(self, outputs, dropout)

    def describe(self, stored: Mapping[str, Any], unit: str) -> str:
        side, kernel = self.image_size, self.kernel_size
        steps = ["max pooling", *(["instance normalisation"] if self.normalise else []), "ReLU"]
        return (
            f"a convolutional network on {side} x {side} pixels. "
            f"It had {kernel} x {kernel} convolutions of {in_words([*map(str, self.channels)])} "
            f"channels, each followed by {in_words(steps)}, and {self.hidden_units} hidden units"
            + (". It averaged over each face and its mirror image" if self.mirror else "")
        )
