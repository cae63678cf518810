"""Reads the number in a cell, by a trait's scale, missing codes and worded answers."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from raytraits.data.text import MISSING, as_number, as_rating, fold, loose_id
from raytraits.study.dataset import Dataset, of_trait

YES_OR_NO = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"


@dataclass(frozen=True)
class Numbers:
    missing: tuple[str, ...] = ()
    answers: dict[str, float] = field(default_factory=dict)
    scale: tuple[float, float] | None = None
    are_ratings: bool = True  # only those may be keys, or choices with a label

    @classmethod
    def of(cls, dataset: Dataset, trait: str) -> "Numbers":
        scale = dataset.scale_of(trait)
        answers = (YES_OR_NO if scale == (0, 1) else {}) | dataset.answers_of(trait)
        return cls(of_trait(dataset.missing, trait, ()), answers, scale, bool(dataset.traits))

    @cached_property
    def _codes(self) -> tuple[dict[str, float], set[str | float]]:
        missing = {fold(t) if (number := as_number(t)) is None else number for t in self.missing}
        return {key_of(text): number for text, number in self.answers.items()}, missing | MISSING

    def read(self, text: str) -> float | None:
        """Return the number in a cell. It is NaN if it is missing, and None if the cell is text."""
        answers, missing = self._codes
        if self.are_ratings and answers and key_of(text) in answers:
            return answers[key_of(text)]
        number = as_rating(text) if self.are_ratings else as_number(text)
        return math.nan if fold(text) in missing or number in missing else number

    def values(self, texts: pd.Series) -> pd.Series:
        codes, distinct = pd.factorize(texts)
        return pd.Series([*map(self.read, distinct)], dtype=float).take(codes).set_axis(texts.index)

    def answered(self, texts: pd.Series) -> pd.Series:
        """Mark the cells that hold a number or a word."""
        read = {text: self.read(text) for text in texts.unique()}
        return texts.isin([text for text, n in read.items() if n is None or not math.isnan(n)])

    def problem(self, texts: pd.Series) -> tuple[str, str] | None:
        """Return the first text that is no number on the scale, and what is wrong with it."""
        low, high = self.scale or (-math.inf, math.inf)
        distinct = list(texts.unique())
        unsure = high >= 1000 and all(
            re.fullmatch(THOUSANDS, one) for one in distinct if "," in one
        )
        for text in distinct:
            if (number := self.read(text)) is None:
                return text, (
                    "is not a number. Give its number under answers, list it under missing if it "
                    "is no answer, or skip such rows with where. first_row skips notes under the "
                    "header."
                )
            if unsure and "," in text and not math.isnan(number):
                return text, "could mean thousands or decimals. Drop the comma, or write a point."
            if number < low or number > high:
                return text, (
                    f"is outside the stated scale [{low:g}, {high:g}]. "
                    f"Correct scale or, if it stands for no answer, set missing: [{number:g}]"
                )
        return None


def key_of(text: str) -> str:
    """Make an answer comparable, also if PsychoPy saved it as ['left']."""
    return loose_id(re.sub(r"""^\[['"]([^'"]*)['"]\]$""", r"\1", text))
