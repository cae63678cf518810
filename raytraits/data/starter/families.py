"""Finds runs of columns that differ only in a photo's name or a number, and their pattern."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile

import pandas as pd

from raytraits.data.ratings.face_columns import photo_in_header, photo_in_question
from raytraits.data.ratings.table import Table
from raytraits.data.starter.draft import FEW
from raytraits.data.text import as_number, says
from raytraits.study.base import ANY_PHOTO
from raytraits.study.dataset import EACH_TRAIT

NUMBER = r"(\d+)"
FEWEST_COLUMNS = 4
NOT_ANSWERS = r"rt|timing|click|submit|order|started|stopped|duration"


@dataclass(frozen=True)
class Family:
    before: str
    slot: str  # NUMBER or ANY_PHOTO
    after: str
    names: dict[int, str]  # what stands in the slot, by the column's position

    @property
    def pattern(self) -> str:
        return literal(self.before) + self.slot + literal(self.after)

    @property
    def text(self) -> str:
        return f"{self.before} {self.after}".strip()


def literal(text: str) -> str:
    """Escape only what a pattern would misread, so that the study file stays readable."""
    return re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", text)


def named_families(table: Table, is_photo: Callable[[str], bool]) -> list[Family]:
    """Find the columns whose questions hold a photo's name, and then those whose headers do."""
    in_questions = [
        (at, text, name)
        for at, text in table.questions.items()
        if (name := photo_in_question(text, is_photo)) and as_number(name) is None
    ]
    # If one question comes twice for most photos, only the headers tell the two apart.
    asked = [f for f in _named(in_questions) if 2 * len({*f.names.values()}) > len(f.names)]
    taken = {at for at, _, _ in in_questions}
    in_headers = [
        (at, text, name)
        for at, text in enumerate(table.header)
        if at not in taken and (name := photo_in_header(text, is_photo))
    ]
    return [*asked, *_named(in_headers)]


def numbered_families(table: Table, fewest: int = FEWEST_COLUMNS) -> list[Family]:
    parts = [
        (text[: digits.start()], text[digits.end() :], at, digits[0])
        for at, text in enumerate(table.header)
        for digits in re.finditer(r"\d+", text)
        if text != f"column {at + 1}"
    ]
    return _families(NUMBER, parts, fewest)


def _named(found: list[tuple[int, str, str]]) -> list[Family]:
    parts = [(*text.partition(name)[::2], at, name) for at, text, name in found]
    return _families(ANY_PHOTO, parts, FEWEST_COLUMNS)


def _families(slot: str, parts: list[tuple[str, str, int, str]], fewest: int) -> list[Family]:
    found: dict[tuple[str, str], dict[int, str]] = {}
    for before, after, at, name in parts:
        found.setdefault((before, after), {})[at] = name
    return [Family(b, slot, a, names) for (b, a), names in found.items() if len(names) >= fewest]


def may_be_ratings(table: Table, columns: list[int]) -> bool:
    """Tell a run of ratings from one of times, comments or photos' names."""
    parts = table.questions.get(first := min(columns), "").split(" - ")
    if "Display Order" in parts or says(f"{table.header[first]} {parts[-1]}", NOT_ANSWERS):
        return False
    cells = set(table.cells[columns].to_numpy().ravel()) - {""}
    numbers = sum(pd.notna(table.numbers.read(cell)) for cell in cells)
    return len(cells) > 1 and (len(cells) <= FEW or 2 * numbers >= len(cells))


def grouped(families: list[Family]) -> Iterator[tuple[str, dict[str, Family]]]:
    """Join families that differ on one side. Yield each pattern, and what {trait} stands for."""
    left = list(families)
    while left:
        first, alike = left[0], [one for one in left if one.slot == left[0].slot]
        same_start = [one for one in alike if one.before == first.before and one.after.strip()]
        same_end = [one for one in alike if one.after == first.after and one.before.strip()]
        group = max(
            (own for own in (same_start, same_end) if first in own), key=len, default=[first]
        )
        yield _joined(group)
        left = [one for one in left if one not in group]


def _common_start(texts: list[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in shared)


def _joined(group: list[Family]) -> tuple[str, dict[str, Family]]:
    first = group[0]
    if len(group) == 1:
        return first.pattern, {"": first}
    after = first.after != group[1].after
    texts = [one.after if after else one.before for one in group]
    # The shared start and end stop between words, and leave something of every text.
    start = re.sub(r"[^\W_]+$", "", _common_start([text[:-1] for text in texts]))
    rests = [text.removeprefix(start) for text in texts]
    end = re.sub(r"^[^\W_]+", "", _common_start([rest[:0:-1] for rest in rests])[::-1])
    fillings = [rest.removesuffix(end) for rest in rests]
    padding = r"\s*" if any(filling != filling.strip() for filling in fillings) else ""
    middle = literal(start) + padding + EACH_TRAIT + padding + literal(end)
    sides = (literal(first.before), middle) if after else (middle, literal(first.after))
    return first.slot.join(sides), dict(zip(map(str.strip, fillings), group, strict=True))
