"""Asks for each trait's scale, its codes for no answer, and the numbers of worded answers."""

import re
from itertools import islice, permutations
from typing import Any

import pandas as pd

from raytraits.data.ratings.entries import place
from raytraits.data.ratings.numbers import YES_OR_NO, key_of
from raytraits.data.starter import prompts
from raytraits.data.starter.direction import ask_reversed
from raytraits.data.starter.draft import FEW, Choice, Draft, Keys, some
from raytraits.data.starter.reading import Reader, Reading
from raytraits.data.text import as_number, fold
from raytraits.study.dataset import UNBOUNDED, of_trait
from raytraits.study.tables import listed

USUAL_SCALES = [(1, high) for high in (7, 5, 9, 10)] + [(0, high) for high in (10, 1, 100)]
USUAL_SCALES += [(-high, high) for high in (3, 4, 1)]
# Up to this many numbers outside a scale, in this share of the cells, may stand for no answer.
MOST_CODES, MOST_MISSING, MOST_CANDIDATES = 3, 0.25, 5
NEAR_CODE = 0.15  # a code near the scale counts as much against it as this share of unused points
USUAL_CODES = {99, 999, 9999, -9, -99, -999}
QUESTION = "What were the lowest and highest possible ratings"
Ends = Any  # two numbers, or UNBOUNDED
Answers = dict[str, pd.DataFrame]  # each trait's entries that hold a number


def ask_scales(reader: Reader, draft: Draft) -> None:
    """Only yes and no prove a scale: ratings may miss its ends, and a 9 may mean no answer."""
    _ask_words(reader.read(draft.keys), draft)
    reading = reader.read(draft.keys)
    ask_reversed(reading, draft)
    answers = {t: reading.of(t).ratings.dropna(subset="value") for t in draft.keys["traits"]}
    candidates = {trait: _candidates(own.value) for trait, own in answers.items()}
    scales, facts, groups = {}, [], dict[Ends, list[str]]()
    for trait, own in answers.items():
        if draft.has("scale"):
            scales[trait] = of_trait(draft.given["scale"], trait, UNBOUNDED)
        elif len(own) and set(map(key_of, own.text.unique())) <= YES_OR_NO.keys():
            scales[trait] = (0, 1)
        else:  # traits that seem to share a scale get one question
            usual = next(one for one in candidates[trait] if one in (*USUAL_SCALES, UNBOUNDED))
            groups.setdefault(usual, []).append(trait)
    for traits in groups.values():
        facts.append(f"{some(traits)}: {_described(pd.concat([answers[t] for t in traits]))}")
        asked = f"{QUESTION} of {facts[-1]} Type them as in 1 to 7, or type none."
        if draft.can_ask and (typed := prompts.text(asked.replace(": ", "? ", 1), "", _problem)):
            scales |= dict.fromkeys(traits, _ends(typed))
    if len(scales) == len(answers):
        _write(scales, answers, draft)
        return
    choices = {}
    for at in range(MOST_CANDIDATES):
        each = {trait: own[min(at, len(own) - 1)] for trait, own in candidates.items()} | scales
        codes = some(pd.concat([_outside(answers[t], each[t]) for t in each]).value.map(_plain))
        label = f"if {codes} stands for no answer" if codes else "with every number as a rating"
        choices[str(each)] = Choice(label, _keys(each, answers, draft))
    draft.leave_open(f"{QUESTION}? {' '.join(facts)}", [*choices.values()], ["scale"])


def _write(scales: dict[str, Ends], answers: Answers, draft: Draft) -> None:
    keys = _keys(scales, answers, draft)
    draft.write({"scale": keys.pop("scale")}, "The lowest and highest possible rating.")
    outside = pd.concat([_outside(answers[trait], ends) for trait, ends in scales.items()])
    codes = set(map(_plain, outside.value))
    if 0 < len(codes) <= MOST_CODES and not draft.has("missing"):
        first = place(outside.iloc[0])
        question = f"{first} is outside the scale. Does {some(codes)} stand for no answer?"
        choices = [Choice("yes, so leave those cells out", keys)]
        draft.choose(question, choices, ["missing"], codes <= USUAL_CODES)


def _candidates(values: pd.Series) -> list[Ends]:
    """List the scales that hold all numbers but a few codes, the closest fit first."""
    whole, misfits, scales = not (values % 1).any(), {}, list(USUAL_SCALES)
    if whole and 1 < values.max() < FEW and values.min() in (0, 1, -values.max()):
        scales.append((int(values.min()), int(values.max())))
    for low, high in scales:
        codes, inside = values[~values.between(low, high)], values[values.between(low, high)]
        are_few = codes.nunique() <= MOST_CODES and len(codes) <= MOST_MISSING * len(values)
        if are_few and not (codes % 1).any():
            unused = 1 - inside.nunique() / (high - low + 1)
            if not whole or inside.nunique() > FEW:  # means and sliders need not use every point
                unused = float(5 * (inside.max() - inside.min()) < high - low)
            near = codes.between(low - 2, high + 2)
            misfits[low, high] = unused + NEAR_CODE * near.any() + near.sum() / max(len(values), 1)
    best = sorted(misfits, key=misfits.__getitem__)
    # One scale with codes is always offered, since 1 to 7 with a few nines looks like 1 to 9.
    coded = [ends for ends in best if not values.between(*ends).all()][:1]
    return [*dict.fromkeys([*best[: MOST_CANDIDATES - 2], *coded]), UNBOUNDED]


def _described(answers: pd.DataFrame) -> str:
    values = answers.value
    words = f"Yours run from {values.min():g} to {values.max():g}."
    if values.nunique() <= FEW and not (values % 1).any():
        counts = values.value_counts().sort_index().items()
        words = f"Yours are {', '.join(f'{value:g} (n = {count:,})' for value, count in counts)}."
    # A label may show that an end is no rating, as in '8 - Do not know'.
    ends = answers.text[values.isin([values.min(), values.max()])].unique()
    labelled = some(one for one in ends if " " in one)
    return words + f" The ends are called {labelled}." * bool(labelled)


def _outside(answers: pd.DataFrame, ends: Ends) -> pd.DataFrame:
    return answers[:0] if ends == UNBOUNDED else answers[~answers.value.between(*ends)]


def _keys(scales: dict[str, Ends], answers: Answers, draft: Draft) -> Keys:
    """Write one scale and one list of codes if the traits share a scale, and else one for each."""
    absent = {t: listed(of_trait(draft.keys.get("missing", []), t, [])) for t in scales}
    codes = {t: {*map(_plain, _outside(answers[t], ends).value)} for t, ends in scales.items()}
    missing: Any = {t: own for t in scales if (own := [*absent[t], *sorted(codes[t])])}
    scale: Any = {t: ends if ends == UNBOUNDED else list(ends) for t, ends in scales.items()}
    if len(set(map(str, scale.values()))) == 1:
        scale = next(iter(scale.values()))
        missing = list(dict.fromkeys(code for own in missing.values() for code in own))
    return {"scale": scale} | ({"missing": missing} if any(codes.values()) else {})


def _ask_words(reading: Reading, draft: Draft) -> None:
    """Words have no order that the file shows, so there is no guess for them."""
    answers = reading.ratings
    said = answers.text.astype(str).map(key_of).isin(YES_OR_NO)
    is_word = answers.value.isna() | (said & ~said.groupby(answers.question).transform("all"))
    if not 0 < len(worded := list(answers.text[is_word].unique())) <= FEW or draft.has("answers"):
        return
    typed: dict[str, str] = {}
    for word in worded if draft.can_ask else ():
        question = f"Which number is {word!r}, among {some(answers.text, FEW)}?"
        typed[word] = prompts.text(f"{question} Type - if it is no rating.", "", _no_number)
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


def ask_places(reader: Reader, draft: Draft) -> None:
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
    return UNBOUNDED if fold(typed) in ("none", UNBOUNDED) else [_plain(float(n)) for n in parts]


def _problem(typed: str) -> str | None:
    ends = _ends(typed or UNBOUNDED)
    is_fine = ends == UNBOUNDED or (len(ends) == 2 and ends[0] < ends[1])
    return None if is_fine else "Type two numbers, the lower first, as in 1 to 7."


def _plain(number: float) -> float:
    return int(number) if number % 1 == 0 else float(number)
