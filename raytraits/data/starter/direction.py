"""Asks which rows to turn round, where the table shows that the scale may run the other way."""

from itertools import islice, product

from raytraits.data.ratings.directions import end_columns, end_labels
from raytraits.data.ratings.table import Table
from raytraits.data.starter.draft import Choice, Draft, some
from raytraits.data.text import plain_trait, says, words

KEY = "reversed_where"
DIRECTION = r"direction|orientation|polarity|revers\w+|flip(ped)?|mirror(ed)?|inverted"
SCALE = r"slider|scale|likert|rating|response|anchors?|labels?|is"
MOST_CHOICES = 16


def ask_direction(rows: Table, draft: Draft) -> None:
    if not draft.has(KEY) and (choices := _by_labels(rows) or _by_direction(rows)):
        question = "The scale may run the other way in some rows. Which are to be turned round?"
        draft.choose(question, [*choices, Choice("none", {KEY: {}})], [KEY])


def direction_columns(table: Table) -> list[str]:
    """Return columns such as sliderDirection, but not gazeDirection."""
    named = (one for one in table.unique_columns if says(one, DIRECTION))
    return [one for one in named if all(says(w, f"{DIRECTION}|{SCALE}") for w in words(one))]


def _by_labels(table: Table) -> list[Choice]:
    pairs = end_labels(table)
    # By each scale in doubt, the ways in which its rows may be backwards, the likeliest first.
    doubts: dict[frozenset[str], list[tuple[str, str]]] = {}
    for low, high in sorted(pairs, key=lambda pair: not plain_trait(pair[0])):
        if (high, low) in pairs or (plain_trait(low) and not plain_trait(high)):
            doubts.setdefault(frozenset([low, high]), []).append((low, high))
    choices = []
    for backwards in islice(product(*doubts.values()), MOST_CHOICES) if doubts else ():
        lows, highs = map(list, zip(*backwards, strict=True))
        label = f"those that start at {some(lows, MOST_CHOICES)}, so that this is high"
        rules = dict(zip(end_columns(table), (lows, highs), strict=True))
        choices.append(Choice(label, {KEY: rules}))
    return choices


def _by_direction(table: Table) -> list[Choice]:
    return [
        Choice(f"those where {column!r} is {some([value]) or 'empty'}", {KEY: {column: [value]}})
        for column in direction_columns(table)
        if len(values := table.texts(column).unique()) == 2
        for value in values
    ]
