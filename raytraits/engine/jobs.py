"""A fit together with the key that its outcome is stored under."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

from numpy.typing import NDArray

from raytraits.engine.cache import Cache
from raytraits.files import digest
from raytraits.learn.fit import Checkpoint, Examples, Fit, Model, Outcome
from raytraits.learn.settings import CnnShape

# Raise this with any change that alters what a fit computes.
METHOD_VERSION = 1
# Without the build's tag, in which a CPU head and its GPU workers may differ.
VERSIONS = METHOD_VERSION, version("torch").partition("+")[0]


@dataclass(frozen=True, eq=False)
class Job:
    key: str
    fit: Fit
    parent: str | None  # the key of the stage whose weights it starts from
    keeps_model: bool


@dataclass(frozen=True)
class Context:
    """What decides a fit's numbers besides the fit itself."""

    crop_digests: NDArray[Any]  # one per row of the image array
    device: str
    workers: int

    def job(self, fit: Fit, parent: str | None, keeps_model: bool) -> Job:
        # By content, so that a photo added elsewhere, which shifts rows, changes no key.
        validation = fit.validation and self._by_content(fit.validation)
        content = replace(fit, training=self._by_content(fit.training), validation=validation)
        key = digest(VERSIONS, content, parent, keeps_model, self.device, self.workers)
        return Job(key, fit, parent, keeps_model)

    def _by_content(self, examples: Examples) -> Examples:
        return replace(examples, rows=self.crop_digests[examples.rows])


@dataclass(frozen=True)
class FitStore:
    cache: Cache

    def outcome(self, key: str) -> Outcome | None:
        if (entry := self.cache.read("fits", key)) is None:
            return None
        record, weights = entry
        model = None
        if about := record["model"]:
            model = Model(
                CnnShape(**about["shape"]), about["task"], tuple(about["outputs"]), weights
            )
        curves = tuple(record["training_loss"]), tuple(record["validation_loss"])
        return Outcome(record["status"], record["reason"], *curves, model, tuple(record["places"]))

    def save_outcome(self, key: str, outcome: Outcome) -> None:
        if outcome.status == "failed":  # a crash says nothing about the next attempt
            return
        model = outcome.model
        record = asdict(replace(outcome, model=model and replace(model, weights={})))
        self.cache.write("fits", key, record, model.weights if model else {})
        self.cache.remove("checkpoints", key)

    def checkpoint(self, key: str) -> Checkpoint | None:
        if (entry := self.cache.read("checkpoints", key)) is None:
            return None
        record, arrays = entry
        return Checkpoint(tuple(record["training_loss"]), tuple(record["validation_loss"]), arrays)

    def save_checkpoint(self, key: str, checkpoint: Checkpoint) -> None:
        record = asdict(replace(checkpoint, arrays={}))
        self.cache.write("checkpoints", key, record, checkpoint.arrays)
