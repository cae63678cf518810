"""The report's section on the raters, and their sentences for the methods."""

from collections.abc import Iterator

from raytraits.models.base import in_words
from raytraits.reporting.blocks import Block, Picture
from raytraits.results import raters
from raytraits.results.answer import MOST_NAMED, counted
from raytraits.results.raters import MEASURES, Measures, by_trait, value, written
from raytraits.results.summary import Results
from raytraits.results.text_table import TextTable, cell
from raytraits.results.trait_table import WITHIN_FOLDS
from raytraits.statistics.variance import FEWEST_UNITS


def content(results: Results, figures: list[Picture]) -> Iterator[Block]:
    if "face_share" not in set((table := results.raters).measure):
        return
    yield raters.shares_table(table)
    yield raters.agreement_table(table)
    yield raters.needed_table(table)
    yield raters.about_unusual(table)
    yield _groups_table(results)
    yield raters.pairs_table(table)


def _groups_table(results: Results) -> TextTable:
    _, scored = results.of_leading_arm(results.rater_groups, "regression")
    scores = scored.set_index(["trait", "group"]).to_dict("index")
    metrics, rows = {"r2": "R²", "pearson": "r"} if scores else {}, []
    for trait, own in results.raters[results.raters.group != ""].groupby("trait", sort=False):
        rows.append([str(trait)])
        for group in own.group.unique():
            measures, score = by_trait(own, group)[str(trait)], scores.get((trait, group))
            agreement = (written(measures, name) for name in ("raters", "reliability"))
            rows.append([group, *agreement, *(cell(score, "z.2f", name) for name in metrics)])
    remark = f"Groups of fewer than {FEWEST_UNITS} raters are not shown."
    if scores:
        remark += (
            " R² and r say how well the model, trained on all raters, predicts the group's own "
            "mean ratings. R² also falls if a group rates higher or lower than the rest. "
            + WITHIN_FOLDS["regression"]
        )
    header = ["group", "raters", "reliability", *metrics.values()]
    return TextTable("Groups of raters", header, rows, remark)


def for_methods(results: Results) -> Iterator[str]:
    yield from _agreement(results)
    if panels := " ".join(raters.about_panels(results.raters)):
        yield panels
        yield (
            "From how much raters differed in their mean ratings, we worked out the largest "
            "difference between panels that chance would produce 95% of the time. Where the model "
            "had learnt to tell the panels' faces apart, we removed that much from its predictions "
            "before scoring them."
        )


def _agreement(results: Results) -> Iterator[str]:
    traits = {t: own for t, own in by_trait(results.raters).items() if "face_share" in own}
    if not traits:
        return
    known = {trait: own for trait, own in traits.items() if "raters" in own}
    crossed = {trait: own for trait, own in traits.items() if "rater_share" in own}
    if known:
        yield f"The number of raters was {_each(known, 'raters', len(traits))}."
    dataset = results.study.datasets[results.study.ceiling_from or results.study.target]
    if dataset.leave_out_raters:
        yield f"We had excluded {counted(len(dataset.leave_out_raters), 'other rater')}."
    per_face = _each(traits, "raters_per_face", len(traits))
    yield f"The number of raters per photo (harmonic mean) was {per_face}."
    if crossed:
        yield (
            "We split the variance of single ratings between faces and raters (Hehman et al., "
            "2017), by the method of moments (Henderson, 1953). Intervals came from a "
            "jackknife over people and raters."
        )
    if len(crossed) < len(traits):
        rest = f" for {in_words([t for t in traits if t not in crossed])}" if crossed else ""
        yield (
            f"Each rating was taken to come from a different rater{rest}, in a one-way model. This "
            "overstates agreement if anyone rated a face twice."
        )
    icc = "The intraclass correlation (Shrout & Fleiss, 1979) for the mean rating"
    if len(crossed) in (0, len(traits)):
        icc += f", ICC({2 if crossed else 1},k),"
    leads = {
        "face_share": "The share of variance due to faces, with its 95% interval,",
        "rater_share": "The share due to raters",
        "face_by_rater_share": "The share due to their interaction",
        "icc_mean": icc,
        "alpha": "Cronbach's (1951) alpha",
        "reliability": "The reliability of the mean ratings in this design",
    }
    for name, lead in leads.items():
        if having := {trait: own for trait, own in traits.items() if written(own, name)}:
            yield f"{lead} was {_each(having, name, len(traits))}."


def _each(traits: dict[str, Measures], name: str, among: int) -> str:
    """Give each trait's figure, or their range if there are many."""
    cells = {trait: written(own, name) for trait, own in traits.items()}
    if len(traits) == among and len(set(cells.values())) == 1:
        return next(iter(cells.values())) + (" for each trait" if among > 1 else "")
    if len(traits) <= MOST_NAMED:
        return in_words([f"{words} for {trait}" for trait, words in cells.items()])
    values, form = [value(own, name) for own in traits.values()], MEASURES[name][1]
    return f"{min(values):{form}} to {max(values):{form}}, depending on the trait"
