"""The settings that a trial can vary. A field's metadata limits its value in a study file."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from raytraits.models.readings import MOST_LAYERS

Task = Literal["regression", "classification"]
SCALE = (1.0, 7.0)
# No trial is pruned in this first share of its epochs, since regularised trials start slowly.
PRUNING_GRACE = 0.1
# A trial may be this far behind the best one at first. The margin shrinks with a power of the
# share of its epochs that is left, since the order of trials soon settles.
PRUNING_MARGIN, PRUNING_POWER = 0.2, 4
# By how many standard errors a loss must be lower to overrule the safer choice. The first is
# higher because every trial gets a chance.
OVER_TRIAL_0, OVER_ALL_PEOPLE = 3, 1
# A closed-form trial sees at most this many faces, since its time grows with their cube.
MOST_TRIAL_FACES = 2000


@dataclass(frozen=True)
class Settings:
    """The settings of the training loop."""

    epochs: int = field(default=20, metadata={"ge": 1, "le": 10_000})
    batch_size: int = field(default=20, metadata={"ge": 1})
    learning_rate: float = field(default=0.001, metadata={"gt": 0})
    optimizer: Literal["adam", "sgd"] = "adam"
    schedule: Literal["cosine", "constant"] = "cosine"
    weight_decay: float = field(default=0.01, metadata={"ge": 0})
    dropout: float = field(default=0.1, metadata={"ge": 0, "le": 0.95})
    augmentation: float = field(default=0.3, metadata={"ge": 0, "le": 1})
    frozen_layers: int = field(default=0, metadata={"ge": 0, "le": 4})
    patience: int | None = field(default=None, metadata={"ge": 1})


@dataclass(frozen=True)
class OneStepSettings:
    """The base of the settings of every model that is solved in one step."""

    epochs: ClassVar[int] = 1


@dataclass(frozen=True)
class RidgeSettings(OneStepSettings):
    """The factor multiplies the penalties, once their marginal likelihood has weighted them."""

    penalty_factor: float = field(default=1.0, metadata={"gt": 0})


@dataclass(frozen=True)
class LayerSettings(RidgeSettings):
    """The settings of a linear head on an embedding."""

    top_layers: int = field(default=4, metadata={"ge": 0, "le": MOST_LAYERS})


@dataclass(frozen=True)
class KernelSettings(LayerSettings):
    gamma: float = field(default=0.3, metadata={"ge": 0.001, "le": 10})


AnySettings = Settings | OneStepSettings
