"""Asks for each trait's scale, its codes for no answer, and the numbers of worded answers."""

import re
from itertools import islice, permutations
from typing import Any

import pandas as pd

from raytraits.data.ratings.entries import LABEL, place
from raytraits.data.ratings.numbers import NO_VALUE, YES_OR_NO, key_of
from raytraits.data.starter import prompts
from raytraits.data.starter.draft import FEW, Choice, Draft, Keys, some
from raytraits.data.starter.reading import Reader, Reading
from raytraits.data.text import as_number
from raytraits.study.dataset import UNBOUNDED, of_trait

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
# Up to this many numbers outside a scale, in this share of the cells, may stand for no answer.
MOST_CODES, MOST_MISSING, MOST_CANDIDATES = 3, 0.25, 5
NEAR_CODE = 0.15  # a code near the scale counts as much against it as this share of unused points
USUAL_CODES = {99, 999, 9999, -9, -99, -999}
HOW = "Type them as in 1 to 7, or type none."
Ends = Any  # two numbers, or UNBOUNDED


def ask_scales(reader: Reader, draft: Draft) -> None:
    if "shown" in draft.keys:
        _ask_places(reader, draft)
        return
    _ask_words(reader.read(draft.keys), draft)
    reading = reader.read(draft.keys)
    # The scale must also hold the rows of photos that are not there.
    rated = reading.ratings if "face_columns" in draft.keys else reading.answers
    rated = rated[rated["name"] != ""]
    answers = {trait: rated[rated.question == LABEL + trait] for trait in draft.keys["traits"]}
    values = {trait: own.value.dropna() for trait, own in answers.items()}
    candidates = {trait: _candidates(own) for trait, own in values.items()}
    question = "What were the lowest and highest possible ratings"
    groups: dict[Ends, list[str]] = {}
    for trait, own in candidates.items():
        groups.setdefault(next((one for one in own if one in USUAL_SCALES), own[0]), []).append(
            trait
        )
    scales = (
        {t: of_trait(draft.given["scale"], t, UNBOUNDED) for t in values}
        if draft.has("scale")
        else {}
    )
    facts = []
    for ends, traits in () if scales else groups.items():
        these = pd.concat([answers[trait] for trait in traits])
        facts.append(f"{f'{some(traits)}: ' if len(groups) > 1 else ''}{_described(these)}")
        if not draft.is_open("traits", "where", "answers") and all(
            _proves(answers[t], ends) for t in traits
        ):
            scales |= dict.fromkeys(traits, ends)
        elif draft.can_ask:
            asked = f"{question} of {some(traits)}? {_described(these)} " + HOW
            if typed := prompts.text(asked, "", _problem):
                scales |= dict.fromkeys(traits, _ends(typed))
    if len(scales) < len(values):
        each = (
            {t: own[min(at, len(own) - 1)] for t, own in candidates.items()} | scales
            for at in range(MOST_CANDIDATES)
        )
        distinct = {str(one): one for one in each}.values()
        choices = [Choice(_label(one, values), _keys(one, values, draft)) for one in distinct]
        draft.leave_open(f"{question}? {' '.join(facts)}", choices, ["scale"])
        return
    keys = _keys(scales, values, draft)
    draft.write({"scale": keys.pop("scale")}, "The lowest and highest possible rating.")
    codes = [code for trait in values for code in _outside(values[trait], scales[trait])]
    if keys and len(set(codes)) <= MOST_CODES and not draft.has("missing"):
        first = next(
            place(answers[t][answers[t].value == c].iloc[0])
            for t in values
            for c in _outside(values[t], scales[t])
        )
        question = f"{first} is outside the scale. Does {some(codes)} stand for no answer?"
        choices = [Choice("yes, so leave those cells out", keys)]
        draft.choose(question, choices, ["missing"], USUAL_CODES.issuperset(codes))


def _candidates(values: pd.Series) -> list[Ends]:
    """List the scales that hold all numbers but a few codes, the closest fit first."""
    whole, misfits = not (values % 1).any(), {}
    spanned = (
        whole
        and values.nunique() > 1
        and values.max() <= 11
        and values.min() in (0, 1, -values.max())
    )
    for low, high in [
        *USUAL_SCALES,
        *([(int(values.min()), int(values.max()))] if spanned else []),
    ]:
        codes, inside = values[~values.between(low, high)], values[values.between(low, high)]
        if (
            not (codes % 1).any()
            and codes.nunique() <= MOST_CODES
            and len(codes) <= MOST_MISSING * len(values)
        ):
            unused = 1 - inside.nunique() / (high - low + 1)
            if not whole or high - low > FEW:
                unused = 0.5 * (
                    5 * (inside.max() - inside.min()) < high - low
                    or (whole and inside.nunique() < FEW)
                )
            near = codes.between(low - 2, high + 2)
            misfits[low, high] = unused + NEAR_CODE * near.any() + near.sum() / max(len(values), 1)
    best = sorted(misfits, key=misfits.__getitem__)
    # One scale with codes is always offered, since 1 to 7 with a few nines looks like 1 to 9.
    coded = [ends for ends in best if not values.between(*ends).all()][:1]
    return [*dict.fromkeys([*best[: MOST_CANDIDATES - 2], *coded]), UNBOUNDED]


def _proves(answers: pd.DataFrame, ends: Ends) -> bool:
    """Only yes and no prove a scale, or many plain ratings at all points of a usual one."""
    if ends == (0, 1) and set(map(key_of, answers.text.unique())) <= YES_OR_NO.keys():
        return True
    if ends not in USUAL_SCALES or len(answers) < FEWEST_RATINGS or _labelled_ends(answers):
        return False
    shares = answers.value.value_counts(normalize=True)
    points = set(range(ends[0], ends[1] + 1))
    every = set(shares.index) == points or (len(points) > FEW and set(shares.index) <= points)
    return every and min(shares.get(end, 0) for end in ends) >= LEAST_AT_EACH_END


def _labelled_ends(answers: pd.DataFrame) -> list[str]:
    """A label may show that an end is no rating, as in '8 - Do not know'."""
    ends = answers.text[answers.value.isin([answers.value.min(), answers.value.max()])]
    return [one for one in ends.unique() if " " in one]


def _described(answers: pd.DataFrame) -> str:
    if (values := answers.value.dropna()).empty:
        return ""
    words = f"Yours run from {values.min():g} to {values.max():g}."
    if values.nunique() <= FEW and not (values % 1).any():
        counts = values.value_counts().sort_index().items()
        words = f"Yours are {', '.join(f'{value:g} (n = {count:,})' for value, count in counts)}."
    return words + (
        f" The ends are called {some(ends)}." if (ends := _labelled_ends(answers)) else ""
    )


def _outside(values: pd.Series, ends: Ends) -> list[float]:
    inside = values.notna() if ends == UNBOUNDED else values.between(float(ends[0]), float(ends[1]))
    return list(map(_plain, sorted(values[~inside].unique())))


def _keys(scales: dict[str, Ends], values: dict[str, pd.Series], draft: Draft) -> Keys:
    """Write one scale and one list of codes if the traits share a scale, and else one for each."""
    absent = {t: [*of_trait(draft.keys.get("missing", []), t, [])] for t in scales}
    codes = {t: _outside(values[t], ends) for t, ends in scales.items()}
    missing: Any = {t: own for t in scales if (own := [*absent[t], *codes[t]])}
    scale: Any = {t: ends if ends == UNBOUNDED else list(ends) for t, ends in scales.items()}
    if len(set(map(str, scale.values()))) == 1:
        scale = next(iter(scale.values()))
        missing = list(dict.fromkeys(code for own in missing.values() for code in own))
    return {"scale": scale} | ({"missing": missing} if any(codes.values()) else {})


def _label(scales: dict[str, Ends], values: dict[str, pd.Series]) -> str:
    codes = [code for trait, ends in scales.items() for code in _outside(values[trait], ends)]
    return f"if {some(codes)} stands for no answer" if codes else "with every number as a rating"


def _ask_words(reading: Reading, draft: Draft) -> None:
    """Words have no order that the file shows, so there is no guess for them."""
    answers = reading.answers[reading.answers.text != NO_VALUE]
    said = answers.text.astype(str).map(key_of).isin(YES_OR_NO)
    is_word = answers.value.isna() | (said & ~said.groupby(answers.question).transform("all"))
    if not 0 < len(worded := list(answers.text[is_word].unique())) <= FEW or draft.has("answers"):
        return
    typed: dict[str, str] = {}
    for word in worded if draft.can_ask else ():
        question = (
            f"Which number is {word!r}, among {some(answers.text, FEW)}? Type - if it is no rating."
        )
        typed[word] = prompts.text(question, "", _no_number)
        if not typed[word]:
            break
    if len(typed) < len(worded) or not all(typed.values()):
        question = "Some answers are words. Put each one's number for its ?, or move it to missing."
        unknown = Choice("", {"answers": dict.fromkeys(worded, "?")})
        draft.leave_open(question, [unknown], ["answers"])
        return
    numbers = {word: _plain(n) for word, one in typed.items() if (n := as_number(one)) is not None}
    if absent := [word for word in typed if word not in numbers]:
        draft.write({"missing": absent})
    draft.write({"answers": numbers})


def _ask_places(reader: Reader, draft: Draft) -> None:
    """The raters agree just as well if two keys are swapped, so only the user can tell."""
    keys, table = draft.keys, reader.shaped(draft.keys)
    if draft.has("answers") or not reader.read(keys).problem:
        return
    texts = table.texts(keys.get("rating_column") or next(iter(keys["traits"].values())))
    texts = texts[table.numbers.answered(texts) & (table.texts(keys["shown"][0]) != "")]
    answers, choices = sorted({*map(key_of, texts)})[: len(keys["shown"])], []
    for order in islice(permutations(range(len(keys["shown"])), len(answers)), 2 * FEW):
        places = dict(zip(answers, order, strict=True))
        label = ", ".join(f"{answer} chose {keys['shown'][at]}" for answer, at in places.items())
        choices.append(
            Choice(label, {"answers": {answer: at + 1 for answer, at in places.items()}})
        )
    draft.choose("Which photo did each answer choose?", choices, ["answers"])


def _no_number(typed: str) -> str | None:
    return None if typed in ("", "-") or as_number(typed) is not None else "Type a number, or -."


def _ends(typed: str) -> Ends:
    """Read '1 to 7', '1-7', '-3 3', '0, 100' or 'none'."""
    parts = re.findall(r"(?:(?<![\d.])-)?\d+(?:\.\d+)?", re.sub(r"(?<=\d) - (?=\d)", " ", typed))
    return (
        UNBOUNDED if typed.lower() in ("none", UNBOUNDED) else tuple(map(_plain, map(float, parts)))
    )


def _problem(typed: str) -> str | None:
    fine = (
        not typed or (ends := _ends(typed)) == UNBOUNDED or (len(ends) == 2 and ends[0] < ends[1])
    )
    return None if fine else "Type two numbers, the lower first, as in 1 to 7."


def _plain(number: float) -> float:
    return int(number) if number % 1 == 0 else float(number)
