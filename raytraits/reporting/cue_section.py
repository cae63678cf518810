"""The report's section on what drives the impressions, which `raytraits explain` adds."""

from collections.abc import Iterator

from raytraits.reporting.blocks import Block, Picture
from raytraits.results.explanation import (
    CAUTION,
    MODEL,
    OF_ATTRIBUTES,
    OF_SENSITIVE,
    WHOLE,
    Explanation,
)
from raytraits.results.raters import about_panels
from raytraits.results.summary import Results
from raytraits.results.text_table import TextTable, cell

MOST_CUES = 6  # of each kind and trait
ABOUT_MASKS = (
    "Hidden regions were painted grey. All photos with the same head turn were aligned by the eyes "
    "and given the same mask, so that its outline cannot show what it hides. The pose stays "
    "visible in every version."
)
ABOUT_TESTS = (
    "Every R² is out of fold, on the study's own folds. Each trait's tests were corrected together "
    "(Bonferroni), so ratings that are pure noise have at most a 5% chance of getting any clear "
    "cue. The intervals of the correlations are widened for the number of tests."
)
TOTALS = {
    MODEL: "the model",
    WHOLE: "the model, refitted on the whole face",
    "measures": "all measures",
    "attributes": "all predicted attributes",
}


def content(results: Results, figures: list[Picture]) -> Iterator[Block]:
    if (found := results.explanation) is None:
        return
    yield CAUTION
    yield from found.answer.values()
    yield " ".join([*results.from_subgroups(results.main_task), *about_panels(results.raters)])
    masked = found.about["masked"]
    yield from figures
    yield _regions_table(found)
    remark = "Lengths are in distances between the eyes, and colours are in CIELAB."
    yield _cues_table(found, "measure", "The measures that go with the ratings", remark)
    remark = (
        f"Each attribute is {OF_ATTRIBUTES}, and carries those raters' stereotypes. Higher values "
        "of gender mean more masculine, and of skin-color and hair-color, darker. "
        f"{OF_SENSITIVE}"
    )
    title = "The predicted attributes that go with the ratings"
    yield _cues_table(found, "attribute", title, remark)
    yield _totals_table(found)
    method = f"{found.method} {ABOUT_MASKS}" if masked else found.method
    yield f"{method} {ABOUT_TESTS} All the numbers are in explanations.csv."


def explanation_methods(results: Results) -> Iterator[str]:
    if (found := results.explanation) is None:
        return
    unseen = "painted grey" if found.about["masked"] else "left out"
    yield (
        "To find what goes with each impression, we scored each region of the face alone and "
        f"hidden, with whatever was hidden {unseen}. {found.method}"
    )
    attributes = " and with the predicted attributes" if found.has_attributes else ""
    within = f", also with {found.subgroups} partialled out" if found.subgroups else ""
    yield (
        f"The ratings were correlated with lengths and colours of the face{attributes}{within}. "
        "Each trait's tests shared an error rate of 5% (Bonferroni), and the intervals of these "
        "correlations, from a jackknife over people, were widened to match."
    )


def _regions_table(found: Explanation) -> TextTable:
    rows = []
    for trait, own in found.explanations.groupby("trait", sort=False):
        rows += [[str(trait)], [WHOLE, cell(found.totals(str(trait))[WHOLE], "z.2f"), ""]]
        for name, pair in own[own.kind.str.startswith("region")].groupby("name", sort=False):
            cells = [
                cell(one, "z.2f").replace(" [", "* [" if one["clear"] else " [")
                for one in pair.to_dict("records")
            ]
            rows.append([str(name), *cells])
        if not found.about["masked"]:
            rows.append(["surroundings", "not measured", "not measured"])
    starred = found.explanations.clear[found.explanations.kind.str.startswith("region")].any()
    which = "A star marks a score that" if starred else "No region has a score that"
    remark = (
        f"Brackets hold 95% intervals. {which} is clearly above 0, after "
        "correcting for the number of tests. A region can predict well alone and yet not be "
        "needed, since others can show the same thing: a smile also moves the cheeks and eyes."
    )
    header = ["region", "R² alone", "R² lost if hidden"]
    return TextTable("What each region of the photo predicts", header, rows, remark)


def _cues_table(found: Explanation, kind: str, title: str, remark: str) -> TextTable:
    rows, table = [], found.explanations
    prefix = "perceived " if kind == "attribute" else ""
    columns = {
        "": "r with ratings",
        **({"within": "r within subgroups"} if found.subgroups else {}),
        "predictions": "r with predictions",
        "r2": "R² alone",
    }
    for trait, own in table[table.kind == kind].groupby("trait", sort=False):
        clear = found.clear(str(trait), kind)
        rows.append([f"{trait}: {len(clear) or 'none'} of {len(own)} clear"])
        rows += [
            [prefix + cue["name"], *(cell(cue, "z.2f", name) for name in columns)]
            for cue in clear[:MOST_CUES]
        ]
    header = [kind, *columns.values()]
    remark += (
        f" Up to {MOST_CUES} are shown of those that clearly go with the ratings. The intervals of "
        "r are widened for the number of tests."
    )
    if found.subgroups:
        remark += f" The r within subgroups is with the ratings, with {found.subgroups} held equal."
    return TextTable(title, header, rows, remark)


def _totals_table(found: Explanation) -> TextTable:
    rows = []
    for trait in found.scores.trait[~found.scores.name.isin([MODEL, WHOLE])].unique():
        rows.append([trait])
        rows += [
            [TOTALS[name], cell(own, "z.2f"), cell(own, "z.2f", "added")]
            for name, own in found.totals(trait).items()
            if name != WHOLE or MODEL not in found.totals(trait)
        ]
    remark = (
        "A ridge regression was fitted to these numbers on the same folds, alone and together "
        "with the model's predictions. What the model adds is the second R² minus the first."
    )
    if any(map(found.leaves_out_own, found.scores.trait.unique())):
        remark += " An attribute that is the trait itself is left out."
    header = ["predicted from", "R²", "the model adds"]
    return TextTable("How much of the model's R² the named cues reach", header, rows, remark)
