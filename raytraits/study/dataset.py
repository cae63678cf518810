"""How a study file describes one set of photos and their labels."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from raytraits.study.base import Pattern, Section

Flaw = Literal["no_face", "several_faces", "cut_off"]
# The other columns of faces.csv, and the row of scores.csv that averages the traits.
RESERVED_TRAITS = ("dataset", "image", "person", "status", "reason", "pose", "note", "mean")

PERSON_KEYS = ("one_photo_per_person", "person_column", "person_pattern", "person_folder", "drawn")
Column = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

# A path or an S3 address.
Location = Annotated[
    str, BeforeValidator(lambda given: str(given) if isinstance(given, Path) else given)
]


def on_s3(location: str) -> bool:
    return location.startswith("s3://")


class Attribute(Section):
    """A yes-or-no label, from a photo's folder or from a column."""

    folder: str | None = None
    column: Column | None = None
    equals: str | None = None
    above: float | None = None

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        given = sorted(self.model_dump(exclude_none=True))
        if given not in (["folder"], ["column", "equals"], ["above", "column"]):
            rules = "folder, or column with equals, or column with above"
            raise ValueError(f"an attribute needs {rules}; it has {', '.join(given) or 'nothing'}")
        return self


class Drawn(Section):
    people: int = Field(ge=2, le=500_000)
    photos_each: int = Field(default=1, ge=1, le=100)


class Dataset(Section):
    images: Location | None = None
    ratings: Location | None = None
    drawn: Drawn | None = None

    image_column: Column | None = None
    face_columns: Pattern | None = None
    image_pattern: Pattern | None = None

    one_photo_per_person: bool = False
    person_column: Column | None = None
    person_pattern: Pattern | None = None
    person_folder: bool = False
    different_people: bool = False

    scale: tuple[float, float] | None = None
    traits: dict[str, Column] = Field(default={})
    attributes: dict[str, Attribute] = Field(default={})
    keep: tuple[Flaw, ...] | None = None

    @property
    def names_people(self) -> bool:
        return any(getattr(self, key) for key in PERSON_KEYS)

    @field_validator("traits", mode="before")
    @classmethod
    def _list_names_its_columns(cls, given: Any) -> Any:
        return {str(name): name for name in given} if isinstance(given, list) else given

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if bool(self.traits) == bool(self.attributes):
            raise ValueError("give either traits (ratings) or attributes (yes-or-no labels)")
        if self.traits and self.scale is None:
            raise ValueError("traits need the scale that raters used, as in scale: [1, 7]")
        if self.attributes and self.scale is not None:
            raise ValueError("scale does nothing for attributes; remove it")
        if self.scale and self.scale[0] >= self.scale[1]:
            raise ValueError(f"scale {list(self.scale)} must go from low to high, as in [1, 7]")
        for trait in self.traits:
            if trait in RESERVED_TRAITS or not trait.strip():
                raise ValueError(f"{trait!r} cannot name a trait; try 'rated_{trait.strip()}'")
        return self

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        self._at_most_one(*PERSON_KEYS)
        if "/" in (self.person_pattern or ""):
            raise ValueError(
                "person_pattern sees only file names; for folders, person_folder: true"
            )
        self._at_most_one("image_column", "face_columns", "drawn")
        self._at_most_one("face_columns", "person_column")
        self._at_most_one("face_columns", "attributes")
        for key in ("images", "ratings", "image_pattern"):
            self._at_most_one(key, "drawn")
        if self.drawn:
            return self
        if self.images is None:
            raise ValueError("images is missing: the folder that holds the photos")
        from_columns = any(attribute.column for attribute in self.attributes.values())
        names_photos = self.image_column or self.face_columns
        if self.ratings is None:
            if self.traits or from_columns or self.person_column or names_photos:
                raise ValueError("ratings is missing: the table that holds the labels")
        elif not names_photos:
            raise ValueError("give image_column, or face_columns if each face has a column")
        if self.face_columns and len(self.traits) != 1:
            raise ValueError("a table with face_columns holds one trait, as in traits: [dominance]")
        return self

    def _at_most_one(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} exclude each other; keep one")
