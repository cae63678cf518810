"""The settings that a search may vary, and over what."""

import dataclasses
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from raytraits.learn.settings import Settings
from raytraits.study.base import Section, only_keys
from raytraits.study.messages import describe

SETTING_TYPES = {field.name: field.type for field in dataclasses.fields(Settings)}
Value = int | float | str | None


class Range(Section):
    """Either low and high, both included, or choices."""

    low: Value = None
    high: Value = None
    log: bool = False
    choices: tuple[Value, ...] | None = Field(default=None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _list_means_choices(cls, given: Any) -> Any:
        return {"choices": given} if isinstance(given, list) else given

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        bounds = (self.low is not None) + (self.high is not None)
        if (bounds or self.log) if self.choices else bounds < 2:
            raise ValueError("give low and high (with log: true if wanted), or else choices")
        return self

    def __contains__(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        return value is not None and self.low <= value <= self.high


DEFAULT_SPACE = {
    "learning_rate": Range(low=2e-4, high=5e-3, log=True),
    "batch_size": Range(choices=(10, 20, 40)),
    "optimizer": Range(choices=("adam", "sgd")),
    "weight_decay": Range(low=1e-4, high=0.1, log=True),
    "dropout": Range(low=0.0, high=0.5),
    "augmentation": Range(low=0.0, high=1.0),
    "frozen_layers": Range(low=0, high=2),
}


def typed_space(space: dict[str, Range]) -> dict[str, Range]:
    """Give each value its setting's type, refuse those it does not allow, and fix the order."""
    only_keys(
        {name: span.model_dump(exclude_defaults=True) for name, span in space.items()},
        SETTING_TYPES,
    )
    return {name: _typed_range(name, space[name]) for name in SETTING_TYPES if name in space}


def _typed_range(name: str, span: Range) -> Range:
    if span.choices:
        return Range(choices=tuple(dict.fromkeys(_typed(name, value) for value in span.choices)))
    low, high = _typed(name, span.low), _typed(name, span.high)
    if isinstance(low, str):
        raise ValueError(f"{name} is not a number; write choices: [{low}, {high}]")
    if low > high:
        raise ValueError(f"{name}: low {low} is above high {high}; swap them")
    if span.log and low <= 0:
        raise ValueError(f"{name}: with log: true, low must be above 0, not {low}")
    return Range(low=low, high=high, log=span.log)


class _Trial(Section):
    settings: Settings


def _typed(name: str, value: Value) -> Any:
    try:
        return getattr(_Trial.model_validate({"settings": {name: value}}).settings, name)
    except ValidationError as error:
        raise ValueError(describe(error)[0].removeprefix("settings.")) from None
