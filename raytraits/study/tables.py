"""How a study file says where a table is and which of its rows count."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    model_validator,
)

from raytraits.study.base import Section

Column = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Delimiter = Literal["comma", "semicolon", "tab", "bar", "space"]
# A path or an S3 address.
Location = Annotated[
    str, BeforeValidator(lambda given: str(given) if isinstance(given, Path) else given)
]


def listed(given: Any) -> Any:
    return [given] if isinstance(given, str | int | float) else given


Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]


def _shape(given: Any) -> str:
    return "[each]" if isinstance(given, dict) else "[all]"


# A key with one value for all traits or one for each. The tags keep an error to the shape given.
BY_SHAPE, ALL, EACH = Discriminator(_shape), Tag("[all]"), Tag("[each]")
Missing = Annotated[Annotated[Texts, ALL] | Annotated[dict[str, Texts], EACH], BY_SHAPE]
Answer = Annotated[Annotated[float, ALL] | Annotated[dict[str, float], EACH], BY_SHAPE]


def on_s3(location: str) -> bool:
    return location.startswith("s3://")


def _check_encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError:
        raise ValueError(
            f"{name!r} is not a text encoding, such as cp1250, cp1251, mac_roman, shift_jis or gbk"
        ) from None
    return name


class TableOptions(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # as a cell's 99 is text too

    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    delimiter: Delimiter | None = None
    header: bool = True
    first_row: int | None = Field(default=None, ge=1)
    missing: Missing = ()
    answers: dict[str, Answer] = Field(default={})
    where: dict[Column, Texts] = Field(default={})
    where_not: dict[Column, Texts] = Field(default={})


class Info(TableOptions):
    """A second table, about photos if it has an image_column and otherwise about people."""

    table: Location
    image_column: Column | None = None
    person_column: Column | None = None
    subgroups: Texts = ()

    @property
    def names_people(self) -> bool:
        return bool(self.image_column and self.person_column)

    @model_validator(mode="after")
    def _adds_something(self) -> Self:
        if not (self.image_column or self.person_column):
            raise ValueError("give image_column, or person_column if each row is about a person")
        if not (self.names_people or self.subgroups):
            raise ValueError("adds nothing; give subgroups, or both image_column and person_column")
        return self
