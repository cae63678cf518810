"""The interface that every kind of model implements. Nothing outside asks which kind it has.

A `Kind` is what a study file says about a model. It gives a `Shape`, which is all that workers and
stored models need. A kind whose options are all that it needs can be its own shape.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, ClassVar

from raytraits.models.fit import (
    Checkpoint,
    Examples,
    Fit,
    FoldResult,
    Inputs,
    Labels,
    Model,
    Outcome,
    Rows,
)
from raytraits.models.precision import Precision
from raytraits.models.readings import Encoder, Reading
from raytraits.models.settings import AnySettings, Settings, Task

if TYPE_CHECKING:
    from torch import Tensor, device

    from raytraits.models.training.networks import Network

Pin = Callable[[str], Encoder]  # finds or downloads the encoder of that name
# The top-level keys of a study file that concern only networks.
NETWORK_SECTIONS = ("training", "space", "pretraining", "pruning", "workers_per_fit")
LOSSES = {
    "regression": "as regressors with a squared Euclidean loss",
    "classification": "as classifiers with a sigmoid cross-entropy loss",
}


class Shape:
    """A model's architecture. Subclasses are frozen dataclasses of plain values."""

    stored_as: ClassVar[str]  # its name in stored models, which must never change
    version: ClassVar[int] = 1  # raise it after an edit that changes what its fits compute
    libraries: ClassVar[tuple[str, ...]] = ("torch",)  # those whose versions decide its numbers
    uses_gpu: ClassVar[bool] = False  # if not, a fit takes one process and one core
    mixed_precision: ClassVar[bool] = False  # whether it trains in bfloat16 where that is faster
    # Whether it is solved with NumPy alone, and can leave out each training person in turn.
    closed_form: ClassVar[bool] = False
    timed_faces: ClassVar[int] = 500  # how many faces `check` times it on

    if TYPE_CHECKING:  # a subclass makes this either a field or a property

        @property
        def reads(self) -> Reading: ...

    def fit(
        self, fit: Fit, inputs: "Inputs | Tensor", parent: Model | None, device: "device"
    ) -> Outcome:
        """Train, starting from `parent` if there is one, and score any validation faces."""
        raise NotImplementedError

    def predict(
        self, model: Model, inputs: "Inputs | Tensor", rows: Rows, device: "device"
    ) -> Labels:
        """(faces, outputs): ratings on 1-7, or the probability of the upper class."""
        raise NotImplementedError

    def pretrain(
        self,
        fit: Fit,
        inputs: "Inputs | Tensor",
        parent: Model | None,
        device: "device",
        resume: Checkpoint | None,
        after_epoch: Callable[[Checkpoint], None] | None,
    ) -> Outcome:
        """As `fit`, but it may hand out checkpoints and go on from one."""
        return self.fit(fit, inputs, parent, device)

    @property
    def mixes_faces(self) -> bool:
        """Whether its weights are sums of the training photos' embeddings."""
        return False

    def merge(self, models: list[Model]) -> list[tuple[Model, float]]:
        """Return any models, with their shares, that are to be stored in place of the folds'."""
        return []

    def one_pass(self, fit: Fit, inputs: Inputs, device: "device") -> Callable[[], object]:
        """Return a function that goes over the training faces once, for `check` to time."""
        return lambda: self.fit(fit, inputs, None, device)

    @property
    def cost_exponent(self) -> float:
        """The time of a pass grows as this power of the number of faces."""
        return 1

    def build(self, row_shape: Sequence[int], outputs: int, dropout: float = 0.0) -> "Network":
        """Make the untrained network, if it is one. `row_shape` is that of one photo's reading."""
        raise NotImplementedError

    def cpu_bytes(self, faces: int) -> int:
        """How much memory a fit needs for a set of this size, if it is solved in closed form."""
        raise NotImplementedError

    def gpu_bytes(self, inputs: Inputs, batch_size: int) -> int:
        """How much of a GPU's memory a fit needs, if it uses one."""
        raise NotImplementedError


class Kind:
    """A kind of model. Subclasses are frozen dataclasses, whose fields are its options."""

    shapes: ClassVar[tuple[type[Shape], ...]] = ()  # all that `shape` can return, apart from itself
    own_section: ClassVar[str] = ""  # a top-level key that holds its options, if there is one
    path_options: ClassVar[tuple[str, ...]] = ()  # options that may name a folder
    in_plain_words: ClassVar[str] = ""  # for the report's glossary, if `describe` is too technical
    is_trained: ClassVar[bool] = True  # if not, it combines the predictions of other models

    @property
    def settings_type(self) -> type[AnySettings]:
        """What a trial can vary. Its defaults are the settings of trial 0."""
        return Settings

    @property
    def default_space(self) -> Mapping[str, Any]:
        """As a study file would write it. A network takes the study's `space` instead."""
        return {}

    @property
    def idle_settings(self) -> dict[str, Any]:
        """Settings that would do nothing, each with the value that turns it off."""
        return {}

    @property
    def stage_settings(self) -> tuple[str, ...]:
        """Settings that a stage has decided, so that an arm with stages cannot search them."""
        return ()

    @property
    def leaves_people_out(self) -> bool:
        """Whether its trials leave out each training person in turn, with no validation split."""
        return False

    @property
    def is_network(self) -> bool:
        return self.is_trained and self.settings_type is Settings

    @property
    def sections(self) -> set[str]:
        """The optional top-level keys of a study file that it has a use for."""
        return {self.own_section, *(NETWORK_SECTIONS if self.is_network else ())} - {""}

    @property
    def options(self) -> dict[str, Any]:
        """The options that have an effect, given the others."""
        return asdict(self)  # type: ignore[call-overload, no-any-return]

    @property
    def title(self) -> str:
        """What a refusal calls it."""
        return f"a model of kind {type(self).__name__.lower()}"

    def shape(self, pin: Pin, precision: Precision) -> Shape:
        assert isinstance(self, Shape), "a kind that is not its own shape must make one"
        return self

    def check_faces(self, count: int) -> None:
        """Raise ValueError if it cannot train on this many photos."""

    def members(self, trained: Sequence[str]) -> Sequence[str]:
        """The models that it combines, given the names of those that are trained."""
        return ()

    def combine(self, task: Task, held: Examples, members: Mapping[str, FoldResult]) -> FoldResult:
        """Make one fold's result from the results of its members' arms."""
        raise NotImplementedError

    def measure_weights(self, model: Model) -> Labels | None:
        """(measures, traits) for weights.csv, if the model has a weight for each named measure."""
        return None

    def describe(self, stored: Mapping[str, Any], unit: str) -> str:
        """Finish the methods' sentence "The model NAME was ...".

        `stored` is its shape as provenance.json has it, and `unit` is "person" or "photo".
        """
        return self.title

    def describe_training(self, tasks: Sequence[Task]) -> str:
        """A further sentence for the methods, printed once for all models that share it."""
        losses = ", and ".join(LOSSES[task] for task in tasks)
        return f"Networks were trained {losses}." if self.is_network else ""

    @property
    def describe_stages(self) -> str:
        """A further sentence for the methods, if it has been pretrained."""
        if not self.leaves_people_out:
            return ""
        return (
            "A ridge regression was pretrained by fitting it to every label of the other set. Its "
            "predictions for the next set's faces then joined their features, with one weight for "
            "all labels and another for the same trait, both averaged by marginal likelihood."
        )

    def holds_faces(self, stored: Mapping[str, Any]) -> bool:
        """Whether a stored model has something of each training photo, to recognise a face by."""
        return False

    @property
    def cautions(self) -> list[str]:
        """Paragraphs of Markdown for the model card."""
        return []


def in_words(items: Sequence[str]) -> str:
    """Join them as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
