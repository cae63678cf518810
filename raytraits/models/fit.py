"""A fit's inputs and outcome as plain data, which can be sent to a worker or put in a key."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from raytraits.models.precision import Precision
from raytraits.models.settings import AnySettings, Settings, Task

if TYPE_CHECKING:
    from raytraits.models.base import Shape

Images = NDArray[np.uint8]  # (photos, size, size, RGB)
Inputs = NDArray[Any]  # a row per photo, of whatever a model reads
Rows = NDArray[np.int64]
Labels = NDArray[np.float32]  # (faces, outputs), NaN where unrated
Arrays = dict[str, NDArray[Any]]
Status = Literal["complete", "pruned", "diverged", "failed"]
WEIGHT_OF = "weight."  # followed by an arm's name, this is one of an ensemble's settings


@dataclass(frozen=True)
class Examples:
    """Some rows of the inputs with their labels and, if they count unequally, weights."""

    rows: Rows
    labels: Labels
    weights: NDArray[np.float32] | None = None
    people: Rows | None = None  # the same number for faces that are left out together
    sets: Rows | None = None  # the same number for faces of one data set, in a stage

    def at(self, positions: Rows) -> "Examples":
        parts = {name: own for name, own in vars(self).items() if own is not None}
        return Examples(**{name: own[positions] for name, own in parts.items()})

    def some(self, most: int) -> "Examples":
        """Return at most this many examples, evenly spaced."""
        spaced = slice(None, None, math.ceil(len(self.rows) / most))
        return Examples(self.rows[spaced], self.labels[spaced])


@dataclass(frozen=True)
class Fit:
    """One training run of one model. It holds no test face and no test rating."""

    shape: "Shape"
    task: Task
    outputs: tuple[str, ...]
    settings: AnySettings
    seed: int
    training: Examples
    validation: Examples | None = None
    # A refit stops at its trial's best epoch, but keeps the learning rates of the full schedule.
    stop_after: int | None = None
    # A trial is pruned if its best validation loss so far is above that epoch's limit.
    prune_above: tuple[float, ...] = ()
    precision: Precision = (
        "float32"  # of training and validation; weights and predictions are float32
    )
    # A closed-form trial makes no model, but predicts each training person from all the others.
    leaves_people_out: bool = False

    @property
    def loop_settings(self) -> Settings:
        assert isinstance(self.settings, Settings)
        return self.settings


@dataclass(frozen=True)
class Model:
    shape: "Shape"
    task: Task
    outputs: tuple[str, ...]
    weights: Arrays


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str = ""
    training_loss: tuple[float, ...] = ()
    validation_loss: tuple[float, ...] = ()
    model: Model | None = None
    places: tuple[str, ...] = ()  # the node and device of each worker
    predictions: Labels | None = field(default=None, compare=False)  # of the rows asked for
    # (epochs, faces): a network's loss on each validation face.
    face_losses: Labels | None = field(default=None, compare=False)
    step_seconds: float = field(default=0.0, compare=False)  # CPU time in training steps
    seconds: float = field(default=0.0, compare=False)  # how long the whole fit took; 0 if unknown

    @property
    def best_loss(self) -> float:
        return min(self.validation_loss)

    @property
    def best_epoch(self) -> int:
        """The epoch with the least validation loss, counted from 1."""
        return self.validation_loss.index(self.best_loss) + 1


@dataclass(frozen=True)
class Checkpoint:
    """All that the loop needs to go on after an epoch as if it had never stopped."""

    training_loss: tuple[float, ...]
    validation_loss: tuple[float, ...]
    arrays: Arrays


@dataclass(frozen=True)
class Trial:
    number: int
    settings: dict[str, Any]
    outcome: Outcome

    @property
    def inner_loss(self) -> float | None:
        """Its least validation loss, or None if it diverged or crashed."""
        return self.outcome.best_loss if self.outcome.status in ("complete", "pruned") else None

    @property
    def best_epoch(self) -> int | None:
        """This is None if it has no usable loss, or if its model is solved in one step."""
        has_epochs = self.outcome.training_loss and self.inner_loss is not None
        return self.outcome.best_epoch if has_epochs else None


@dataclass(frozen=True)
class FoldResult:
    """One arm's result in one fold. It has no winner if it was not tuned or if it failed."""

    trials: list[Trial]
    winner: Trial | None
    refit: Outcome
    # The winner's predictions of the faces that the arm is judged by.
    validated: Labels | None = field(default=None, compare=False)
    # Its loss on each of them, with the search's flattery taken out.
    fair_losses: Labels | None = field(default=None, compare=False)
    # The test faces' predictions after training on only so many people.
    with_fewer: dict[int, Labels] = field(default_factory=dict, compare=False)


def face_losses(task: Task, predictions: Labels, labels: Labels) -> Labels:
    """The training loop's loss on each face, from ratings or probabilities."""
    losses = (predictions - labels) ** 2
    if task == "classification":
        losses = -np.log(np.abs(1 - labels - predictions).clip(1e-6))
    return np.asarray(np.nansum(losses, 1) / (~np.isnan(labels)).sum(1, np.float32).clip(1))
