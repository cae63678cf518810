"""How a study file describes one set of photos and their labels."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from raytraits.errors import nearest_hint
from raytraits.study.base import Pattern, Section
from raytraits.study.layouts import Layout, with_defaults
from raytraits.study.tables import (
    ALL,
    BY_SHAPE,
    EACH,
    Column,
    Info,
    Location,
    TableOptions,
    Texts,
    listed,
)

Flaw = Literal["no_face", "several_faces", "cut_off"]
Response = Literal["previews", "unfinished", "spam", "rejected"]
UNBOUNDED = "unbounded"
Scale = Annotated[
    Annotated[tuple[float, float], Tag("[ends]")] | Annotated[Literal["unbounded"], Tag("[word]")],
    Discriminator(lambda given: "[word]" if str(given).isalpha() else "[ends]"),
]
Scales = Annotated[Annotated[Scale, ALL] | Annotated[dict[str, Scale], EACH], BY_SHAPE]
Pose = Literal["frontal", "off-frontal"]
# The other columns of faces.csv, and the rows of scores.csv that cover all traits.
RESERVED_TRAITS = ("dataset", "image", "person", "status", "reason", "pose", "note", "mean", "all")
PERSON_KEYS = ("one_photo_per_person", "person_column", "person_pattern", "person_folder", "drawn")
# In ratings, sheet or a pattern for columns, this stands for each trait's column name in turn.
EACH_TRAIT = "{trait}"
MUST_CHOOSE = "must_choose"
TABLE_KEYS = (
    *TableOptions.model_fields,
    *("image_column", "face_columns", "rater_columns", "trait_column", "single_ratings", "rated"),
    *("rater_column", "traits", "person_column", "subgroups", "photos_by", "norms"),
    *("rater_groups", "leave_out_raters", "leave_out_responses", "photo_above", "photo_names"),
    *("reversed", "reversed_where", "shown", "worst", "list_separator"),
)


def of_trait(stated: Any, trait: str, default: Any) -> Any:
    """Return a key's value for one trait, whether it is given for all traits or for each."""
    return stated.get(trait, default) if isinstance(stated, dict) else stated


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


class Norm(Section):
    """The columns that stand beside a trait's mean."""

    sd: Column
    count: Column


class Drawn(Section):
    people: int = Field(ge=2, le=500_000)
    photos_each: int = Field(default=1, ge=1, le=100)


def _without_questions(given: dict[str, Any]) -> dict[str, Any]:
    """Refuse a data set until it has a key for each question that `init` left open."""
    questions = [str(one).split(" or ") for one in listed(given.get(MUST_CHOOSE) or [])]
    if unanswered := [keys for keys in questions if given.keys().isdisjoint(keys)]:
        missing = "; ".join(" or ".join(keys) for keys in unanswered)
        raise ValueError(
            f"your files do not settle these keys, so you must choose them: {missing}. The study "
            "file lists candidates after each YOU MUST; remove the # before the right one"
        )
    return {key: value for key, value in given.items() if key != MUST_CHOOSE}


class Dataset(TableOptions):
    images: Location | None = None
    include: Texts = ()
    ratings: Location | None = None
    info: Info | None = None
    layout: Layout | None = None
    root: Location | None = None
    drawn: Drawn | None = None
    licence: str | None = None

    image_column: Column | None = None
    face_columns: Pattern | None = None
    rater_columns: Pattern | None = None
    image_pattern: Pattern | None = None
    photos_by: dict[Column, dict[str, str]] = Field(default={})
    photo_above: bool = False
    list_separator: str | None = Field(default=None, min_length=1)
    shown: Texts = ()
    worst: dict[str, Column] = Field(default={})
    photo_names: Location | None = None
    rated: Literal["photos", "people"] = "photos"
    single_ratings: bool = False
    trait_column: Column | None = None
    rating_column: Column | None = None
    rater_column: Column | None = None
    rater_groups: Texts = ()
    leave_out_raters: Texts = ()
    leave_out_responses: Annotated[tuple[Response, ...], BeforeValidator(listed)] | None = None
    norms: dict[str, Norm] = Field(default={})

    one_photo_per_person: bool = False
    person_column: Column | None = None
    person_pattern: Pattern | None = None
    person_folder: bool = False
    different_people: bool | tuple[str, ...] = False

    scale: Scales | None = None
    traits: dict[str, Column] = Field(default={})
    reversed: Texts = ()
    reversed_where: dict[Column, Texts] | None = None
    attributes: dict[str, Attribute] = Field(default={})
    subgroups: Texts = ()

    keep: tuple[Flaw, ...] | None = None
    poses: tuple[Pose, ...] | None = Field(default=None, min_length=1)
    pose_file: Location | None = None

    @property
    def names_people(self) -> bool:
        return any(map(self._states, PERSON_KEYS)) or bool(self.info and self.info.names_people)

    def may_share_people(self, other: str, is_target: bool) -> bool:
        """Tell whether the same id here and in the data set `other` means the same person."""
        stated = self.different_people
        return not (stated and is_target) if isinstance(stated, bool) else other not in stated

    @property
    def has_single_ratings(self) -> bool:
        return bool(self.single_ratings or self.face_columns or self.rater_columns or self.shown)

    @property
    def columns(self) -> list[str]:
        """The columns that the table needs, apart from those that a pattern finds."""
        columns = [self.image_column, *self.shown, self.rater_column]
        columns += self.traits.values() if self.has_column_per_trait else []
        columns += [rule.column for rule in self.attributes.values()]
        columns += [self.trait_column, self.rating_column, self.person_column, *self.subgroups]
        for trait in self.traits:
            norm = self.norms.get(trait)
            columns += [self.worst.get(trait), *((norm.sd, norm.count) if norm else ())]
        columns += [*self.photos_by, *self.rater_groups, *(self.reversed_where or {})]
        return list(filter(None, columns))

    def scale_of(self, trait: str) -> tuple[float, float] | None:
        """Return the lowest and highest possible rating, or None if there are none."""
        scale = of_trait(self.scale, trait, None)
        return scale if isinstance(scale, tuple) else None

    def answers_of(self, trait: str) -> dict[str, float]:
        shared = {text: n for text, n in self.answers.items() if not isinstance(n, dict)}
        return shared | (own if isinstance(own := self.answers.get(trait), dict) else {})

    @property
    def gives_ceiling(self) -> bool:
        return bool(self.has_single_ratings or self.norms or self.layout == "amfd")

    @property
    def has_column_per_trait(self) -> bool:
        return not (self.face_columns or self.rater_columns or self.rating_column)

    @property
    def has_table_per_trait(self) -> bool:
        places = self.ratings, self.sheet, self.face_columns, self.rater_columns
        return any(EACH_TRAIT in (place or "") for place in places)

    def each_table(self) -> list[Self]:
        """Return the data set itself, or a copy for each trait if each has its own table."""
        copies = []
        for trait, column in self.traits.items() if self.has_table_per_trait else ():
            # Blocks that ask about one trait in different words are given as man|woman.
            either = "|".join(map(re.escape, dict.fromkeys([column, *column.split("|")])))
            in_pattern = f"(?:{either})" if "|" in column else either
            fillings = {"ratings": column, "sheet": column}
            fillings |= dict.fromkeys(["face_columns", "rater_columns"], in_pattern)
            filled = {
                key: stated.replace(EACH_TRAIT, filling)
                for key, filling in fillings.items()
                if (stated := getattr(self, key))
            }
            copies.append(self.model_copy(update=filled | {"traits": {trait: column}}))
        return copies or [self]

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = _without_questions(given)
        info = given.get("info")
        by_info = isinstance(info, dict) and {"image_column", "person_column"} <= set(info)
        given = with_defaults(given, by_info or any(key in given for key in PERSON_KEYS))
        if isinstance(names := given.get("traits"), list):
            given["traits"] = {str(name): name for name in names}
        if isinstance(names := given.get("attributes"), list):
            given["attributes"] = {str(name): {"column": name, "above": 0} for name in names}
        return given

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        all_attributes = self.layout == "celeba" and not self.traits
        if bool(self.traits) == (bool(self.attributes) or all_attributes):
            raise ValueError("give either traits (ratings) or attributes (yes-or-no labels)")
        by_trait = {"norms": self.norms, "reversed": self.reversed, "worst": self.worst}
        by_trait |= {
            k: own for k in ("scale", "missing") if isinstance(own := getattr(self, k), dict)
        }
        by_trait["answers"] = tuple(k for k, own in self.answers.items() if isinstance(own, dict))
        for key, named in by_trait.items():
            for trait in (trait for trait in named if trait not in self.traits):
                hint = nearest_hint(trait, self.traits)
                raise ValueError(f"{key}: {trait!r} is not one of traits; {hint}")
        for trait in self.traits:
            if trait.endswith(("_low", "_high")) and trait.rpartition("_")[0] in self.traits:
                raise ValueError(f"{trait!r} would be the name of another trait's interval too")
            if trait in RESERVED_TRAITS or not trait.strip() or ":" in trait:
                plain = trait.strip().replace(":", "_")
                raise ValueError(f"{trait!r} cannot name a trait; try 'rated_{plain}'")
        return self

    @model_validator(mode="after")
    def _check_scales(self) -> Self:
        if (self.shown or not self.traits) and self.scale is not None:
            raise ValueError(
                f"scale does nothing for {'choices' if self.shown else 'attributes'}; remove it"
            )
        for trait in () if self.shown else self.traits:
            if of_trait(self.scale, trait, None) is None:
                raise ValueError(
                    f"traits need the scale that raters used, and {trait!r} has none. Write "
                    "scale: [1, 7], scale: unbounded, or scale: {age: unbounded, trust: [1, 7]}"
                )
            if (scale := self.scale_of(trait)) and scale[0] >= scale[1]:
                raise ValueError(f"scale {list(scale)} must go from low to high, as in [1, 7]")
            if self.reversed_where and not scale:
                raise ValueError("reversed_where needs a scale with two ends to turn ratings round")
        # A 99 is no answer on a scale from 1 to 7, but is one on a slider.
        shared = [text for text, own in self.answers.items() if not isinstance(own, dict)]
        for key, codes in (("missing", self.missing), ("answers", shared)):
            numeric = not isinstance(codes, dict) and any(
                re.fullmatch(r"[-+\d.,]+", c) for c in codes
            )
            if numeric and len(set(map(self.scale_of, self.traits))) > 1:
                example = "[99]" if key == "missing" else "{8: 4}"
                raise ValueError(
                    f"the traits have different scales, so say whose numbers {key} holds, as in "
                    f"{key}: {{{next(iter(self.traits))}: {example}}}"
                )
        return self

    @model_validator(mode="after")
    def _check_people(self) -> Self:
        self._at_most_one(*PERSON_KEYS)
        by_info = self.info and self.info.names_people
        if by_info and (key := next(filter(self._states, PERSON_KEYS), None)):
            raise ValueError(f"{key} and info.person_column exclude each other; keep one")
        if "/" in (self.person_pattern or "").replace("[^/]", ""):
            raise ValueError("person_pattern sees no folders; for those, set person_folder: true")
        if self.rated == "people" and not (by_info or self.person_pattern or self.person_folder):
            raise ValueError(
                "rated: people needs person_pattern, person_folder or info.person_column, "
                "to say which photos show each person"
            )
        if self.info and not (self.info.image_column or self.names_people):
            raise ValueError("info is about people, but the data set does not say who is pictured")
        return self

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        self._at_most_one("images", "root", "drawn")
        if bool(self.layout) != bool(self.root):
            raise ValueError("layout and root go together, as in {layout: kdef, root: KDEF}")
        if self.drawn:
            for key in ("ratings", "image_pattern", "image_column", "face_columns"):
                self._at_most_one(key, "drawn")
            if self.traits and not isinstance(self.scale, tuple):
                raise ValueError("drawn faces need one scale for all traits, as in scale: [1, 7]")
        elif self.layout:
            if self.layout in ("kdef", "bfd") and self.ratings is None:
                raise ValueError(f"ratings is missing: {self.layout}'s table comes separately")
        elif self.images is None:
            raise ValueError("images is missing: the folder that holds the photos")
        elif self.ratings is None:
            from_columns = any(attribute.column for attribute in self.attributes.values())
            if from_columns or any(map(self._states, TABLE_KEYS)):
                raise ValueError("ratings is missing: the table that holds the labels")
        elif not (self.image_column or self.face_columns or self.shown):
            raise ValueError("give image_column, or face_columns if each face has a column")
        return self

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        self._at_most_one("face_columns", "rater_columns", "rating_column", "attributes")
        for key in ("image_column", "person_column", "subgroups", "photos_by", "photo_above"):
            self._at_most_one("face_columns", key)
        for key in ("image_column", "face_columns", "rater_columns", "attributes", "norms"):
            self._at_most_one("shown", key)
        for key in ("person_column", "subgroups", "photos_by", "reversed_where"):
            self._at_most_one("shown", key)
        if len(self.shown) == 1 or (self.worst and not self.shown):
            raise ValueError("choices need shown: the columns of two or more photos to choose from")
        if (self.list_separator or self.photo_above) and not (self.image_column or self.layout):
            raise ValueError("list_separator and photo_above need image_column")
        for key in ("single_ratings", "trait_column", "reversed_where"):
            self._at_most_one("attributes", key)
        for key in ("rater_column", "photo_above"):
            self._at_most_one(key, "rater_columns")
        if self.rater_column and not self.has_single_ratings:
            raise ValueError("rater_column needs single_ratings: true, or face_columns")
        for key in ("image_column", "person_column", "trait_column", "rating_column"):
            if self.rater_column and self.rater_column == getattr(self, key):
                raise ValueError(f"rater_column and {key} cannot both be {self.rater_column!r}")
        told_apart = self.trait_column or self.has_table_per_trait or len(self.traits) < 2
        if not self.has_column_per_trait and not told_apart:
            raise ValueError(
                "nothing tells the traits' ratings apart; give one trait, or trait_column, or put "
                f"{EACH_TRAIT} in ratings, sheet or the columns' pattern"
            )
        if self.trait_column and self.has_column_per_trait:
            raise ValueError("trait_column needs rating_column: the column that holds the ratings")
        if self.has_table_per_trait and not self.traits:
            raise ValueError(f"{EACH_TRAIT} needs traits, not attributes")
        return self

    @model_validator(mode="after")
    def _check_raters(self) -> Self:
        self._at_most_one("rater_groups", "rater_columns")
        for key in filter(self._states, ("rater_groups", "leave_out_raters")):
            if not self.has_single_ratings:
                raise ValueError(f"{key} needs single ratings, and this table holds means")
        if self.rater_column in self.rater_groups:
            raise ValueError(f"rater_groups: {self.rater_column!r} holds the raters' own ids")
        if self.norms and self.has_single_ratings:
            raise ValueError("norms is for a table of means; single ratings need none")
        return self

    def _states(self, key: str) -> bool:
        return bool(getattr(self, key) != type(self).model_fields[key].default)

    def _at_most_one(self, *keys: str) -> None:
        if len(given := list(filter(self._states, keys))) > 1:
            raise ValueError(f"{' and '.join(given)} exclude each other; keep one")
