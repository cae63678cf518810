"""Asks what to turn round, where the labels of a scale's ends suggest that it ran backwards."""

from itertools import islice, product

from raytraits.data.ratings.directions import end_columns, end_labels
from raytraits.data.ratings.table import Table
from raytraits.data.starter.draft import Choice, Draft, some
from raytraits.data.starter.reading import Reading
from raytraits.data.text import plain_trait, says, traits_in

KEY = "reversed_where"
MOST_CHOICES = 16


def ask_direction(rows: Table, draft: Draft) -> None:
    if not draft.has(KEY) and (choices := _by_labels(rows)):
        question = "The scale may run the other way in some rows. Which are to be turned round?"
        draft.choose(question, [*choices, Choice("none", {KEY: {}})], [KEY])


def ask_reversed(reading: Reading, draft: Draft) -> None:
    """Ask about the traits that only the label of the lowest answer names."""
    backwards = []
    for trait in draft.keys["traits"]:
        texts = reading.of(trait).ratings.dropna(subset="value").sort_values("value").text
        if len(texts) and trait in set(traits_in(texts.iloc[0])) - set(traits_in(texts.iloc[-1])):
            is_negated = says(texts.iloc[0], "not|no|never|low|least|less")
            backwards += [] if is_negated else [trait]
    if backwards and not draft.has("reversed"):
        question = f"The lowest answer seems to mean the most {some(backwards)}. Turn it round?"
        choices = [Choice("yes", {"reversed": backwards}), Choice("no", {"reversed": []})]
        draft.choose(question, choices, ["reversed"])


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
