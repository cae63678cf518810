"""Gives each fit its cache key, and stores outcomes and checkpoints under that key."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

from numpy.typing import NDArray

from raytraits.files import digest
from raytraits.models.fit import Checkpoint, Examples, Fit, Model, Outcome, Rows
from raytraits.models.precision import cpu_precision
from raytraits.models.readings import Embedding, Reading
from raytraits.models.registry import dump_shape, load_shape
from raytraits.store.cache import Cache

# Raise these in any release that alters what a fit or an embedding computes.
METHOD_VERSION, EMBEDDING_VERSION = 3, 2
LIBRARIES = ("torch", "transformers")
# What each device's arithmetic is called in keys. Change a name when its rounding changes.
ARITHMETIC = {"cpu": "cpu", "cuda": "cuda without TF32"}
ARRAYS = ("predictions", "face_losses")  # an outcome's, which are stored beside its weights


@cache
def _version(library: str) -> str:
    """Return a version without its build tag, in which a CPU head and GPU workers may differ."""
    return version(library).partition("+")[0]


NODE_LIBRARIES = *LIBRARIES, "numpy", "scipy"  # these must be the same on every node
VERSIONS = METHOD_VERSION, EMBEDDING_VERSION, *map(_version, NODE_LIBRARIES)


def embedding_method(reading: Embedding, device: str) -> str:
    """Hash what decides an embedding besides its crops. The encoder's name and path do not."""
    libraries = [*map(_version, LIBRARIES)]
    encoder = reading.encoder.sha256, reading.crops, reading.precision
    arithmetic = ARITHMETIC[device] + (", in batches" if device == "cuda" else "")
    return digest(EMBEDDING_VERSION, libraries, arithmetic, encoder)


@dataclass(frozen=True, eq=False)
class Job:
    key: str
    fit: Fit
    parent: str | None  # the key of the stage whose weights it starts from
    keeps_model: bool
    predicts: Rows | None = None  # faces to predict afterwards; their ratings stay with the driver


@dataclass(frozen=True)
class JobFactory:
    """Holds what decides a fit's numbers besides the fit itself."""

    digests: Mapping[Reading, NDArray[Any]]  # one per row of each array
    device: str
    workers: int

    def job(
        self, fit: Fit, parent: str | None, keeps_model: bool, predicts: Rows | None = None
    ) -> Job:
        if fit.shape.mixed_precision and self.device == "cpu":
            fit = replace(fit, precision=cpu_precision())
        # Rows are named by their content, so that adding a photo elsewhere changes no key.
        shape, digests = fit.shape, self.digests[fit.shape.reads]

        def by_content(examples: Examples) -> Examples:
            return replace(examples, rows=digests[examples.rows])

        validation = fit.validation and by_content(fit.validation)
        content = replace(fit, training=by_content(fit.training), validation=validation)
        predicted = None if predicts is None else digests[predicts]
        device, workers = (self.device, self.workers) if fit.shape.uses_gpu else ("cpu", 1)
        method = METHOD_VERSION, shape.stored_as, shape.version, [*map(_version, shape.libraries)]
        key = digest(method, content, parent, keeps_model, predicted, ARITHMETIC[device], workers)
        return Job(key, fit, parent, keeps_model, predicts)


@dataclass(frozen=True)
class FitStore:
    cache: Cache

    def outcome(self, key: str) -> Outcome | None:
        if (entry := self.cache.read("fits", key)) is None:
            return None
        record, arrays = entry
        model, own = None, {name: arrays.pop(f"__{name}__", None) for name in ARRAYS}
        if about := record["model"]:
            shape = load_shape(about["shape"])
            model = Model(shape, about["task"], tuple(about["outputs"]), arrays)
        record |= {key: tuple(value) for key, value in record.items() if isinstance(value, list)}
        return replace(Outcome(**record), model=model, **own)  # type: ignore[arg-type]

    def save_outcome(self, key: str, outcome: Outcome) -> None:
        if outcome.status == "failed":  # a crash says nothing about the next attempt
            return
        record = vars(outcome).copy()
        arrays = {f"__{n}__": own for n in ARRAYS if (own := record.pop(n)) is not None}
        if model := outcome.model:
            shape = dump_shape(model.shape)
            record["model"] = {"shape": shape, "task": model.task, "outputs": model.outputs}
            arrays |= model.weights
        self.cache.write("fits", key, record, arrays)
        self.cache.remove("checkpoints", key)

    def checkpoint(self, key: str) -> Checkpoint | None:
        if (entry := self.cache.read("checkpoints", key)) is None:
            return None
        record, arrays = entry
        return Checkpoint(tuple(record["training_loss"]), tuple(record["validation_loss"]), arrays)

    def save_checkpoint(self, key: str, checkpoint: Checkpoint) -> None:
        record = asdict(replace(checkpoint, arrays={}))
        self.cache.write("checkpoints", key, record, checkpoint.arrays)
