"""Asks for the ends of the rating scale, and for the numbers of answers that are only words."""

import math
import re

import pandas as pd

from raytraits.data.ratings.table import Table
from raytraits.data.starter import prompts
from raytraits.data.starter.draft import FEW, Choice, Draft, some
from raytraits.data.text import as_number

MISSING_CODES = (99, 999, 9999, -9, -99, -999)
USUAL_SCALES = [
    (1, 7),
    (1, 5),
    (1, 9),
    (1, 10),
    (0, 10),
    (-3, 3),
    (-4, 4),
    (0, 1),
    (-1, 1),
    (0, 100),
]
# With this many single ratings, and this share of them at each end, a wider scale would show.
FEWEST_RATINGS, LEAST_AT_EACH_END = 200, 0.01


def ask_scale(table: Table, by_trait: list[pd.DataFrame], draft: Draft) -> None:
    """`by_trait` has the cells of `table` that hold each trait's ratings."""
    answers = [cells.melt().value.value_counts(sort=False) for cells in by_trait]
    texts = list(dict.fromkeys(str(text) for own in answers for text in own.index))
    worded = [text for text in texts if table.read(text) is None]
    numbers = {n for n in map(table.read, texts) if n is not None and not math.isnan(n)}
    if 0 < len(worded) <= FEW and not draft.has("answers"):
        numbers.update(_ask_answers(worded, sorted(numbers), draft))
    numbers.difference_update(_ask_codes(sorted(numbers), draft))
    if draft.has("scale"):
        draft.write({"scale": None})
        return
    low, high = min(numbers, default=1), max(numbers, default=7)
    whole = all(number % 1 == 0 for number in numbers)
    scales = _fitting_scales(low, high, whole)
    question = "What were the lowest and highest possible ratings?"
    question += f" Yours run from {low:g} to {high:g}." if numbers else ""
    # A gap may hide a code for no answer, or choices that the survey tool numbered anew.
    points = range(int(low), int(high)) if numbers and whole and high - low <= FEW else ()
    if unused := [point for point in points if point not in numbers]:
        question += f" Nobody gave {some(unused)}."
    # A label may show that an end is no rating, as in '8 - Do not know'.
    if labelled := [one for one in texts if " " in one and table.read(one) in (low, high)]:
        question += f" The ends are called {some(labelled)}."
    if draft.can_ask:
        answer = prompts.text(
            question, "{:g} to {:g}".format(*scales[0]), lambda typed: _problem(typed, low, high)
        )
        draft.write({"scale": _ends(answer)}, "The lowest and highest possible rating.")
        return
    at_ends = all(_reaches(own.groupby(table.read).sum(), low, high) for own in answers)
    proven = (
        whole and not (worded or unused or labelled) and at_ends and (low, high) in USUAL_SCALES
    )
    why = "Raters used both ends of this scale." if proven else ""
    draft.choose(question, [Choice(why, {"scale": list(one)}) for one in scales], ["scale"], proven)


def _reaches(counts: pd.Series, low: float, high: float) -> bool:
    least = min(counts.get(low, 0), counts.get(high, 0))
    return bool(counts.sum() >= FEWEST_RATINGS and least >= LEAST_AT_EACH_END * counts.sum())


def _fitting_scales(low: float, high: float, whole: bool) -> list[tuple[float, float]]:
    fitting = [scale for scale in USUAL_SCALES if scale[0] <= low and high <= scale[1]]
    fitting.sort(key=lambda scale: (scale[1] - scale[0] > 2) == (high - low <= 2))
    is_a_scale = whole and low < high <= 11 and low in (0, 1, -high)
    spanned = [(_plain(low), _plain(high))] if is_a_scale or not fitting else []
    return list(dict.fromkeys([*spanned, *fitting[:2]]))


def _ask_codes(numbers: list[float], draft: Draft) -> list[int]:
    """Return the numbers that stand for no answer."""
    others = [number for number in numbers if number not in MISSING_CODES]
    low, high = map(float, draft.given.get("scale") or (math.inf, -math.inf))
    codes = [
        code
        for code in MISSING_CODES
        if code in numbers and others and not low <= code <= high
        if abs(code) > 2 * max(map(abs, others)) or code < 0 <= min(others)
    ]
    if not codes or draft.has("missing"):
        return []
    absent = draft.keys.get("missing", [])
    choices = [
        Choice("no answer", {"missing": [*absent, *codes]}),
        Choice("a rating", {"missing": absent}),
    ]
    question = f"{some(codes)} lies far from all other ratings. What does it stand for?"
    return [] if draft.choose(question, choices, ["missing"], draft.has("scale")) else codes


def _ask_answers(worded: list[str], numbers: list[float], draft: Draft) -> list[float]:
    """Words have no order that the file shows, so there is no guess for them."""
    if not draft.can_ask:
        question = "Some answers are words. Put each one's number for its ?, or move it to missing."
        draft.leave_open(
            question, [Choice("", {"answers": dict.fromkeys(worded, "?")})], ["answers"]
        )
        return []

    def problem(typed: str) -> str | None:
        return None if typed == "-" or as_number(typed) is not None else "Type a number, or -."

    typed: dict[str, str] = {}
    others = f" The others are {some([*map(_plain, numbers), *worded], FEW)}."
    for word in worded:
        question = f"Which number is {word!r}? Type - if it is no rating."
        typed[word] = prompts.text(question + ("" if typed else others), "", problem)
    answers = {word: _plain(n) for word, one in typed.items() if (n := as_number(one)) is not None}
    if absent := [word for word in typed if word not in answers]:
        draft.write({"missing": absent})
    draft.write({"answers": answers})
    return list(answers.values())


def _ends(typed: str) -> list[float]:
    """Read '1 to 7', '1-7', '-3 3' or '0, 100'."""
    parts = re.findall(r"(?:(?<![\d.])-)?\d+(?:\.\d+)?", re.sub(r"(?<=\d) - (?=\d)", " ", typed))
    return [_plain(float(part)) for part in parts]


def _problem(typed: str, low: float, high: float) -> str | None:
    if len(ends := _ends(typed)) != 2 or ends[0] >= ends[1]:
        return "Type two numbers, the lower first, as in 1 to 7."
    return (
        None if ends[0] <= low and high <= ends[1] else f"The ratings run from {low:g} to {high:g}."
    )


def _plain(number: float) -> float:
    return int(number) if number % 1 == 0 else number
