"""What all sections of a study file have in common."""

import re
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from raytraits.errors import nearest_hint

ANY_PHOTO = "{photo}"  # in face_columns, the name of any photo


def only_keys(given: Any, valid: Collection[str]) -> Any:
    if isinstance(given, dict):
        for key, value in given.items():
            if key not in valid:
                entry = f"{key}: {value}"
                raise ValueError(f"unknown key in {entry[:80]!r}; {nearest_hint(key, valid)}")
    return given


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        return only_keys(given, cls.model_fields)


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        nearest = re.sub(r"[^\w.-]+|^[.-]", "_", name)[:60] or "_"
        rule = "up to 60 letters, digits, '_', '-' or '.'"
        raise ValueError(f"the name {name!r} must be {rule}; the nearest valid one is {nearest!r}")
    return name


def _check_pattern(pattern: str) -> str:
    try:
        groups = re.compile(pattern.replace(ANY_PHOTO, "()")).groups
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    if groups != 1:
        raise ValueError(f"{pattern!r} needs one pair of brackets around the id, as in '^(\\d+)_'")
    return pattern


Name = Annotated[str, AfterValidator(_check_name)]  # safe as a folder's name
Pattern = Annotated[str, AfterValidator(_check_pattern)]
