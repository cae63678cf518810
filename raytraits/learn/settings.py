"""What a fit can be told. Field metadata holds the limits that study files are checked against."""

from dataclasses import dataclass, field
from typing import Literal

Task = Literal["regression", "classification"]
SCALE = (1.0, 7.0)


@dataclass(frozen=True)
class Settings:
    epochs: int = field(default=20, metadata={"ge": 1, "le": 10_000})
    batch_size: int = field(default=20, metadata={"ge": 1})
    learning_rate: float = field(default=0.001, metadata={"gt": 0})
    optimizer: Literal["adam", "sgd"] = "adam"
    schedule: Literal["cosine", "constant"] = "cosine"
    weight_decay: float = field(default=0.01, metadata={"ge": 0})
    dropout: float = field(default=0.1, metadata={"ge": 0, "le": 0.95})
    augmentation: float = field(default=0.3, metadata={"ge": 0, "le": 1})
    frozen_layers: int = field(default=0, metadata={"ge": 0, "le": 3})
    patience: int | None = field(default=None, metadata={"ge": 1})


@dataclass(frozen=True)
class CnnShape:
    image_size: int = field(default=64, metadata={"ge": 8, "le": 512})
    first_channels: int = field(default=16, metadata={"ge": 1, "le": 1024})
    second_channels: int = field(default=32, metadata={"ge": 1, "le": 1024})
    kernel_size: int = field(default=5, metadata={"ge": 1, "le": 15})
    hidden_units: int = field(default=128, metadata={"ge": 1, "le": 8192})
