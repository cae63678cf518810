"""Ridge regression on named lengths and colours, whose weights a reader can interpret."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from raytraits.models import families
from raytraits.models.base import Kind, Pin, Shape
from raytraits.models.fit import Labels, Model
from raytraits.models.precision import Precision
from raytraits.models.readings import Measures
from raytraits.models.settings import AnySettings, RidgeSettings, Task


@dataclass(frozen=True)
class Landmarks(Kind):
    shapes = (families.RidgeShape,)
    in_plain_words = (
        "a regression predicts the ratings from lengths and colours measured on each face"
    )

    @property
    def settings_type(self) -> type[AnySettings]:
        return RidgeSettings

    @property
    def default_space(self) -> Mapping[str, Any]:
        return families.PENALTY_SPACE

    @property
    def leaves_people_out(self) -> bool:
        return True

    def shape(self, pin: Pin, precision: Precision) -> Shape:
        return families.RidgeShape(Measures())

    def measure_weights(self, model: Model) -> Labels:
        return model.weights["weights"]

    def describe(self, stored: Mapping[str, Any], unit: str) -> str:
        penalty = families.describe_penalty(stored, unit)
        return f"a ridge regression on {Measures.count} facial lengths and colours. {penalty}"

    def describe_training(self, tasks: Sequence[Task]) -> str:
        return families.describe_ridge_classifiers(tasks)
