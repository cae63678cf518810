"""The top level of a study file, and the arms that follow from it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from raytraits import notices
from raytraits.errors import nearest_hint
from raytraits.models.base import NETWORK_SECTIONS, Kind
from raytraits.models.cnn import Cnn
from raytraits.models.registry import DEFAULT_KIND, KINDS
from raytraits.models.settings import AnySettings, Settings, Task
from raytraits.study.base import Name, Section, only_keys
from raytraits.study.combinations import check_combinations
from raytraits.study.dataset import Dataset
from raytraits.study.models import Models
from raytraits.study.regime import Pretraining, Regime, Stage
from raytraits.study.space import DEFAULT_SPACE, Range, field_names, typed_space

# Scored beside the arms, so no model or regime may take these names.
FLOOR, SELECTED, CEILING = "floor", "selected", "ceiling"
EACH_ONCE = AfterValidator(lambda names: tuple(dict.fromkeys(names)))
Space = Annotated[dict[str, Range], AfterValidator(partial(typed_space, Settings))]
WHO_IS_PICTURED = (
    "the target must say who is pictured, or one person could be in both a training and a test "
    "fold and inflate the scores. Give person_column, person_pattern, person_folder: true, an info "
    "table with a person_column, or one_photo_per_person: true"
)


@dataclass(frozen=True)
class Arm:
    """A model, task and regime. Ensembles, the floor and `selected` repeat their name as regime."""

    model: str
    task: Task
    regime: str

    def __str__(self) -> str:
        regime = "" if self.regime == self.model else f"-{self.regime}"
        return f"{self.model}-{self.task}{regime}"


def _keys_of(section: type) -> BeforeValidator:
    return BeforeValidator(partial(only_keys, valid=field_names(section)))


class Study(Section):
    target: str
    datasets: dict[Name, Dataset]
    ceiling_from: str | None = None
    models: Models = Field(default=[DEFAULT_KIND], validate_default=True)
    tasks: Annotated[tuple[Task, ...], Field(min_length=1), EACH_ONCE] = ("regression",)
    regimes: dict[Name, Regime] = Field(default={"baseline": Regime()}, min_length=1)
    folds: int = Field(default=5, ge=2)
    repeats: int = Field(default=1, ge=1, le=100)
    folds_by: Literal["person", "photo"] = "person"
    trials: int = Field(default=8, ge=0, le=10_000)
    seed: int = Field(default=0, ge=0, le=2**31 - 1)
    validation_share: float = Field(default=0.2, ge=0.01, le=0.5)
    threshold: Literal["median", "midpoint"] = "median"
    pruning: bool = True
    workers_per_fit: int = Field(default=1, ge=1)
    cnn: Annotated[Cnn, _keys_of(Cnn)] = Cnn()
    pretraining: Annotated[Pretraining, _keys_of(Pretraining)] = Pretraining()
    training: Annotated[Settings, _keys_of(Settings)] = Settings()
    space: Space = DEFAULT_SPACE

    @property
    def arms(self) -> list[Arm]:
        """The arms that are trained, followed by the ensembles."""
        ensembles = [
            Arm(name, task, name)
            for name, entry in self.models.items()
            if not entry.kind.is_trained
            for task in self.tasks
        ]
        return [*self.trained_arms, *ensembles]

    @property
    def trained_arms(self) -> list[Arm]:
        return [
            Arm(model, task, name)
            for model, entry in self.models.items()
            if entry.kind.is_trained
            for task in self.tasks
            for name, regime in self.regimes.items()
            if task in (regime.tasks or self.tasks) and name in (entry.regimes or self.regimes)
        ]

    def kind(self, model: str) -> Kind:
        """Return a model's kind with its options, wherever the study file states those."""
        kind = self.models[model].kind
        return getattr(self, kind.own_section) if kind.own_section else kind

    def members(self, arm: Arm) -> list[Arm]:
        """Return the arms that an ensemble combines. Other arms have no members."""
        models = self.kind(arm.model).members(list(self.models))
        return [one for one in self.trained_arms if one.task == arm.task and one.model in models]

    def stages(self, arm: Arm) -> tuple[Stage, ...]:
        return () if self.members(arm) else self.regimes[arm.regime].stages

    def leaves_people_out(self, arm: Arm) -> bool:
        """Whether the arm is judged by all training people, and not by a validation split."""
        return all(self.kind(one.model).leaves_people_out for one in self.members(arm) or [arm])

    def trained_on(self, arm: Arm) -> list[str]:
        stages = [stage for one in self.members(arm) or [arm] for stage in self.stages(one)]
        return list(dict.fromkeys([self.target, *(name for s in stages for name in s.datasets)]))

    def settings(self, arm: Arm) -> AnySettings:
        """Return the settings of the arm's trial 0. Later trials keep those not searched."""
        entry = self.models[arm.model]
        if "training" not in entry.kind.sections:
            return entry.kind.settings_type(**entry.training)
        changes = entry.training | self.regimes[arm.regime].changes(arm.task)
        return replace(self.training, **changes | self._held_fixed(arm))

    def space_of(self, model: str) -> dict[str, Range]:
        """Return a model's search space. An arm searches the part that it does not hold fixed."""
        entry = self.models[model]
        own = {name: Range.model_validate(span) for name, span in entry.kind.default_space.items()}
        default = self.space if "space" in entry.kind.sections else own
        return default if entry.space is None else entry.space

    def searched(self, arm: Arm) -> dict[str, Range]:
        entry, space = self.models[arm.model], self.space_of(arm.model)
        fixed = {*self._held_fixed(arm), *(entry.kind.stage_settings if self.stages(arm) else ())}
        return {name: span for name, span in space.items() if name not in fixed}

    def _held_fixed(self, arm: Arm) -> dict[str, Any]:
        # Freezing layers that have learnt nothing only cripples the arm.
        unfrozen = {} if self.stages(arm) else {"frozen_layers": 0}
        return self.kind(arm.model).idle_settings | unfrozen

    @property
    def setting_names(self) -> list[str]:
        """The names of the settings of all the study's models."""
        return list({name: None for arm in self.trained_arms for name in vars(self.settings(arm))})

    @property
    def idle_sections(self) -> set[str]:
        """The keys that none of this study's models has a use for."""
        optional = {*NETWORK_SECTIONS, *(kind.own_section for kind in KINDS.values())} - {""}
        return optional.difference(*(entry.kind.sections for entry in self.models.values()))

    @property
    def traits(self) -> tuple[str, ...]:
        return tuple(self.datasets[self.target].traits)

    @property
    def sources(self) -> list[str]:
        """The data sets that some regime pretrains on."""
        stages = [stage for regime in self.regimes.values() for stage in regime.stages]
        used = {name for stage in stages for name in stage.datasets}
        return [name for name in self.datasets if name in used]

    @property
    def chains(self) -> int:
        """The number of sequences of networks' stages that can run independently."""
        networks = [arm for arm in self.arms if self.kind(arm.model).is_network]
        firsts = [(arm.model, stage) for arm in networks for stage in self.stages(arm)[:1]]
        return len(
            {(m, frozenset(s.datasets), frozenset(s.pretraining.items())) for m, s in firsts}
        )

    @property
    def drawn(self) -> bool:
        """Whether the faces that are scored were drawn by the program."""
        return self.datasets[self.target].drawn is not None

    @property
    def notice(self) -> str:
        return notices.notice(self.drawn, self.folds_by == "photo")

    @property
    def short_notice(self) -> str:
        return notices.short_notice(self.drawn, self.folds_by == "photo")

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        self.require_dataset("target", self.target)
        target, key = self.datasets[self.target], f"datasets.{self.target}"
        if not target.traits:
            raise ValueError(f"{key}: the target needs traits, not attributes")
        # CelebA's identities are a file of their own, which may or may not be there.
        if not (target.names_people or target.layout == "celeba"):
            raise ValueError(f"{key}: {WHO_IS_PICTURED}")
        target = self.datasets[self.target]
        if self.threshold == "midpoint" and not all(map(target.scale_of, target.traits)):
            raise ValueError("threshold: midpoint needs a scale with two ends for every trait")
        if self.ceiling_from is not None:
            self.require_dataset("ceiling_from", self.ceiling_from)
            raters = self.datasets[self.ceiling_from]
            if not (raters.has_single_ratings and set(raters.traits) & set(target.traits)):
                raise ValueError("ceiling_from: needs single ratings of the target's traits")
            if raters.shown or target.shown:
                raise ValueError("ceiling_from: choices give their own reliability")
        return self

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        for section, names in (("models", self.models), ("regimes", self.regimes)):
            for name in {FLOOR, SELECTED, CEILING} & set(names):
                raise ValueError(f"{section}.{name}: this name is taken by the results; rename it")
        check_combinations(self)
        return self

    def require_dataset(self, key: str, name: str) -> None:
        if name not in self.datasets:
            hint = nearest_hint(name, self.datasets)
            raise ValueError(f"{key}: {name!r} is not a data set; {hint}")
