"""Puts raters.csv into tables and words."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from raytraits.models.base import in_words
from raytraits.results.text_table import TextTable, cell
from raytraits.statistics.raters import TARGETS

COUNT, PERCENT, COEFFICIENT = ",.0f", ".0%", "z.2f"
# The heading and the format of each measure
MEASURES = {
    "raters": ("raters", COUNT),
    "ratings": ("ratings", COUNT),
    "raters_per_face": ("per face", COUNT),
    "face_share": ("face", PERCENT),
    "rater_share": ("rater", PERCENT),
    "face_by_rater_share": ("face by rater", PERCENT),
    "residual_share": ("rest", PERCENT),
    "icc_single": ("ICC, one rater", COEFFICIENT),
    "icc_mean": ("ICC, mean", "z.3f"),
    "alpha": ("Cronbach's alpha", "z.3f"),
    "reliability": ("reliability", "z.3f"),
    **{f"raters_for_{target}": (f"raters for {target}", COUNT) for target in TARGETS},
    "constant_raters": ("always the same answer", COUNT),
    "disagreeing_raters": ("disagree with the others", COUNT),
}
NEEDED = [f"raters_for_{target}" for target in TARGETS]
UNUSUAL = ["constant_raters", "disagreeing_raters"]
UNUSUAL_FILE = "unusual-raters.csv"
Measures = dict[Any, dict[Any, Any]]  # the value, low and high of each measure


def by_trait(raters: pd.DataFrame, group: str = "") -> dict[str, Measures]:
    own = raters[raters.group == group].groupby("trait", sort=False)
    return {str(trait): rows.set_index("measure").to_dict("index") for trait, rows in own}


def value(measures: Measures, name: str) -> float:
    return float(measures.get(name, {}).get("value", math.nan))


def in_brief(raters: pd.DataFrame) -> TextTable:
    """What `check` shows."""
    names = ["raters_per_face", "reliability", *NEEDED]
    title = "Raters, the reliability of their means, and how many a face would need"
    return _table(raters, title, names, " ".join([*about_panels(raters), about_unusual(raters)]))


def shares_table(raters: pd.DataFrame) -> TextTable:
    names = ["raters", "ratings", *(name for name in MEASURES if name.endswith("_share"))]
    remark = "The face's share is what raters agree on. "
    if "rater_share" in set(raters.measure):
        remark += "The rater's share is the habit of rating high or low. "
    if "face_by_rater_share" in set(raters.measure):
        remark += "Face by rater is personal taste, which shows when a rater sees a face again. "
    remark += "The rest is all else, such as momentary error."
    if any("rater_share" not in own for own in by_trait(raters).values()):
        remark += " Raters' habits are part of it where they cannot be estimated."
    return _table(raters, "Shares of the variance in single ratings", names, remark)


def agreement_table(raters: pd.DataFrame) -> TextTable:
    remark = (
        "The intraclass correlations (ICC) measure absolute agreement, so a habit of rating high "
        "or low counts against them."
    )
    remark += " It does not count against alpha." if "alpha" in set(raters.measure) else ""
    names = ["icc_single", "icc_mean", "alpha"]
    return _table(raters, "Agreement among raters", names, remark)


def needed_table(raters: pd.DataFrame) -> TextTable:
    remark = (
        "The last two columns say how many raters each face would need for that reliability of "
        "the mean ratings, if faces were shared among raters as in this study."
    )
    names = ["raters_per_face", "reliability", *NEEDED]
    return _table(raters, "How many raters are needed", names, remark)


def about_unusual(raters: pd.DataFrame) -> str:
    findings = []
    for trait, own in by_trait(raters).items():
        constant, disagreeing = (value(own, name) for name in UNUSUAL)
        counts = [f"{constant:,.0f} always gave the same answer"] if constant > 0 else []
        if disagreeing > 0:
            counts.append(f"{disagreeing:,.0f} disagreed with the others (r of 0 or less)")
        if counts:
            findings.append(
                f"Of the {value(own, 'raters'):,.0f} raters of {trait}, {in_words(counts)}."
            )
    listed = (
        f"They are included. The command raytraits check names them in {UNUSUAL_FILE}; to leave "
        "any out, list them under leave_out_raters."
    )
    return " ".join([*findings, listed]) if findings else ""


def about_panels(raters: pd.DataFrame) -> Iterator[str]:
    """Say which traits were rated by panels that saw different faces, and what follows from it."""
    designs: dict[str, dict[str, str]] = {}
    for trait, own in by_trait(raters).items():
        if (count := value(own, "panels")) > 1:
            shared = "no face" if value(own, "separate_panels") >= count else "few faces or raters"
            chance = "all" if (share := value(own, "chance_gap")) > 0.995 else f"{share:.0%}"
            design = f"{count:,.0f} panels of raters that share {shared}"
            designs.setdefault(design, {})[trait] = chance
    for design, shares in designs.items():
        named = in_words([f"{share} of that difference for {t}" for t, share in shares.items()])
        if len(alike := set(shares.values())) == 1:
            named = f"{min(alike)} of that difference"
        yield (
            f"The ratings of {in_words(list(shares))} come from {design}. Their means can differ "
            "because of who happened to be in each, and a model can learn that as a difference "
            f"between faces. Chance could explain {named}, so the scores give no credit for it."
        )


def pairs_table(raters: pd.DataFrame) -> TextTable:
    rows = []
    for trait, own in raters[raters.measure.str.contains(":")].groupby("trait", sort=False):
        rows.append([str(trait)])
        found = own.set_index(["group", "measure"]).to_dict("index")
        for group, name in own[["group", "measure"]].to_numpy():
            if name.startswith("correlation:"):
                cells = (
                    cell(found[group, key], COEFFICIENT) for key in (name, f"corrected_{name}")
                )
                rows.append([f"{group} and {name.partition(':')[2]}", *cells])
    remark = (
        "r is the correlation of two groups' mean ratings. The corrected r is what it would be "
        "with very many raters in each, so a value near 1 means that they order the faces alike."
    )
    return TextTable("How far the groups agree", ["groups", "r", "corrected r"], rows, remark)


def written(measures: Measures, name: str) -> str:
    return cell(measures.get(name), MEASURES[name][1])


def _table(raters: pd.DataFrame, title: str, names: list[str], remark: str) -> TextTable:
    traits = by_trait(raters)
    names = [name for name in names if any(written(own, name) for own in traits.values())]
    rows = [[trait, *(written(own, name) for name in names)] for trait, own in traits.items()]
    header = ["trait", *(MEASURES[name][0] for name in names)]
    return TextTable(title, header, rows if names else [], remark)
