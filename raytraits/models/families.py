"""What several kinds share: networks, ridge regressions and pretrained encoders."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raytraits.models.base import Kind, Shape
from raytraits.models.fit import Fit, Inputs, Labels, Model, Outcome, Rows
from raytraits.models.readings import Embedding, Measures
from raytraits.models.settings import Task

if TYPE_CHECKING:
    from torch import Tensor, device


PENALTY_SPACE = {"penalty_factor": {"low": 0.5, "high": 4.0, "log": True}}


class NetworkShape(Shape):
    """A network for the one training loop. It can be pretrained, pruned and put on GPUs."""

    uses_gpu = True
    timed_faces = 100

    def fit(
        self, fit: Fit, inputs: "Inputs | Tensor", parent: Model | None, device: "device"
    ) -> Outcome:
        return self.pretrain(fit, inputs, parent, device)

    def pretrain(self, fit: Fit, *arguments: Any) -> Outcome:
        from raytraits.models.training.loop import train

        return train(fit, *arguments)

    def predict(
        self, model: Model, inputs: "Inputs | Tensor", rows: Rows, device: "device"
    ) -> Labels:
        from raytraits.models.training.loop import predict

        return predict(model, inputs, rows, device)

    def one_pass(self, fit: Fit, inputs: Inputs, device: "device") -> Callable[[], object]:
        from raytraits.models.training.loop import Trainer

        gentle = replace(fit, settings=replace(fit.loop_settings, learning_rate=1e-4))
        trainer = Trainer(gentle, inputs, None, device)
        return lambda: trainer.train_epoch(0)

    def gpu_bytes(self, inputs: Inputs, batch_size: int) -> int:
        from raytraits.models.training.footprint import training_bytes

        return training_bytes(self, inputs, batch_size)


@dataclass(frozen=True)
class RidgeShape(Shape):
    """Ridge regression, solved in closed form. Its settings decide whether it has a kernel."""

    stored_as = "ridge"
    version = 3
    libraries = ("numpy", "scipy")
    closed_form = True

    reads: Embedding | Measures

    def fit(self, fit: Fit, inputs: Any, parent: Model | None, device: object) -> Outcome:
        from raytraits.models.training.ridge import fit_head

        return fit_head(fit, inputs, parent)

    def pretrain(self, fit: Fit, inputs: Any, parent: Model | None, *unused: Any) -> Outcome:
        from raytraits.models.training.ridge import fit_stage

        return fit_stage(fit, inputs, parent)

    def predict(self, model: Model, inputs: Any, rows: Rows, device: object) -> Labels:
        from raytraits.models.training.ridge import predict

        return predict(model, inputs, rows)

    @property
    def mixes_faces(self) -> bool:
        return isinstance(self.reads, Embedding)

    def merge(self, models: list[Model]) -> list[tuple[Model, float]]:
        """Store one average, since many mixes of the same faces can be unmixed."""
        from raytraits.models.training.ridge import merge

        return merge(models) if self.mixes_faces else []

    def cpu_bytes(self, faces: int) -> int:
        return faces * (200_000 + 40 * faces if isinstance(self.reads, Embedding) else 50_000)

    @property
    def cost_exponent(self) -> float:
        return 2 if isinstance(self.reads, Embedding) else 1


def averages_penalties(stored: Mapping[str, Any]) -> bool:
    """The heads of version 1 chose a single penalty."""
    return bool(stored["version"] > 1)


def describe_penalty(stored: Mapping[str, Any], unit: str) -> str:
    if not averages_penalties(stored):
        return f"Each trait's penalty was chosen by leaving out one training {unit} at a time"
    return "For each trait, it averaged over penalties by their marginal likelihood"


def describe_ridge_classifiers(tasks: Sequence[Task]) -> str:
    if "classification" not in tasks:
        return ""
    return "Ridge classifiers were fitted to labels of 0 and 1, and calibrated by a discriminant."


@dataclass(frozen=True)
class OnEncoder(Kind):
    """A kind of model that builds on a pretrained encoder."""

    path_options = ("encoder",)
    encoder: str = field(default="google/siglip-base-patch16-224", metadata={"min_length": 1})

    @property
    def cautions(self) -> list[str]:
        return [
            "A pretrained encoder has a licence of its own. It may have been trained on public "
            "photos, and these may have been among them."
        ]


def describe_encoder(pinned: Mapping[str, Any]) -> str:
    if pinned["revision"]:
        return f"{pinned['name']} (revision {pinned['revision'][:7]})"
    return f"{Path(pinned['name']).name} (digest {pinned['sha256'][:7]})"
