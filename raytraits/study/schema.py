"""A study, frozen and checked."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from raytraits import notices
from raytraits.errors import nearest_hint
from raytraits.learn.settings import CnnShape, Settings, Task
from raytraits.study.base import Name, Section, only_keys
from raytraits.study.dataset import Dataset
from raytraits.study.regime import Pretraining, Regime
from raytraits.study.space import DEFAULT_SPACE, Range, typed_space

# Scored beside the arms, so no regime may take these names.
FLOOR, SELECTED, CEILING = "floor", "selected", "ceiling"
WHO_IS_PICTURED = (
    "the target must say who is pictured, or one person could be in both a training and a test "
    "fold and inflate the scores. Give person_column, person_pattern, person_folder: true, an info "
    "table with a person_column, or one_photo_per_person: true"
)


@dataclass(frozen=True)
class Arm:
    model: str
    task: Task
    regime: str

    def __str__(self) -> str:
        whole = f"{self.model}-{self.task}-{self.regime}"
        return f"{SELECTED}-{self.task}" if self.regime == SELECTED else whole


def _keys_of(section: type) -> BeforeValidator:
    return BeforeValidator(partial(only_keys, valid=[f.name for f in dataclasses.fields(section)]))


class Study(Section):
    target: str
    datasets: dict[Name, Dataset]
    ceiling_from: str | None = None
    models: tuple[Literal["cnn"], ...] = Field(default=("cnn",), min_length=1)
    tasks: tuple[Task, ...] = Field(default=("regression",), min_length=1)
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
    cnn: Annotated[CnnShape, _keys_of(CnnShape)] = CnnShape()
    pretraining: Annotated[Pretraining, _keys_of(Pretraining)] = Pretraining()
    training: Annotated[Settings, _keys_of(Settings)] = Settings()
    space: Annotated[dict[str, Range], AfterValidator(typed_space)] = DEFAULT_SPACE

    @property
    def arms(self) -> list[Arm]:
        return [
            Arm(model, task, name)
            for model in self.models
            for task in self.tasks
            for name, regime in self.regimes.items()
            if task in (regime.tasks or self.tasks)
        ]

    def trained_on(self, arm: Arm) -> list[str]:
        stages = self.regimes[arm.regime].stages
        return list(dict.fromkeys([self.target, *(name for s in stages for name in s.datasets)]))

    def settings(self, arm: Arm) -> Settings:
        """Those of the arm's trial 0, and of all that is not searched."""
        return dataclasses.replace(self.training, **self.regimes[arm.regime].changes(arm.task))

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
        """How many lines of pretraining stages are independent of each other."""
        firsts = [regime.stages[0] for regime in self.regimes.values() if regime.stages]
        return len({(frozenset(s.datasets), frozenset(s.pretraining.items())) for s in firsts})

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

    @field_validator("models", "tasks")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        self._require_dataset("target", self.target)
        target, key = self.datasets[self.target], f"datasets.{self.target}"
        if not target.traits:
            raise ValueError(f"{key}: the target needs traits, not attributes")
        # CelebA's identities are a file of their own, which may or may not be there.
        if not (target.names_people or target.layout == "celeba"):
            raise ValueError(f"{key}: {WHO_IS_PICTURED}")
        if self.ceiling_from is not None:
            self._require_dataset("ceiling_from", self.ceiling_from)
            raters = self.datasets[self.ceiling_from]
            if not (raters.has_single_ratings and set(raters.traits) & set(target.traits)):
                raise ValueError(
                    "ceiling_from: needs a data set of single ratings of the target's traits"
                )
        if self.trials > 1 and not self.space:
            raise ValueError(f"space: is empty, so {self.trials} trials would all be the same")
        if self.trials == 0 and any(self.settings(arm).patience for arm in self.arms):
            raise ValueError("training.patience: needs validation faces, and trials: 0 has none")
        return self

    @model_validator(mode="after")
    def _check_regimes(self) -> Self:
        for task in set(self.tasks) - {arm.task for arm in self.arms}:
            raise ValueError(f"tasks: no regime runs {task}")
        for title, regime in self.regimes.items():
            key = f"regimes.{title}"
            if title in (FLOOR, SELECTED, CEILING):
                raise ValueError(f"{key}: this name is taken by a row of the results; rename it")
            if regime.tasks and not set(regime.tasks) & set(self.tasks):
                raise ValueError(f"{key}: none of its tasks is among the study's; remove it")
            for stage in (stage.datasets for stage in regime.stages):
                for name in stage:
                    self._require_dataset(key, name)
                if self.target in stage:
                    raise ValueError(f"{key}: pretraining on the target would leak its test folds")
                if len(set(stage)) < len(stage):
                    raise ValueError(f"{key}: the stage {list(stage)} names a data set twice")
                if len({bool(self.datasets[name].traits) for name in stage}) > 1:
                    raise ValueError(
                        f"{key}: the stage {list(stage)} mixes traits and attributes, which have "
                        "different losses; give each kind its own stage"
                    )
        return self

    def _require_dataset(self, key: str, name: str) -> None:
        if name not in self.datasets:
            raise ValueError(f"{key}: {name!r} is no data set; {nearest_hint(name, self.datasets)}")
