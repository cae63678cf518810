"""The sections of the report, in order. To add one, write a function and give it a line below."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from raytraits.reporting import cue_section, rater_section, tables
from raytraits.reporting.blocks import Block, Listing, Picture
from raytraits.reporting.learning_curve import about_curve
from raytraits.reporting.licences import binding_terms
from raytraits.reporting.methods import methods
from raytraits.reporting.references import cited_in
from raytraits.results.summary import Results
from raytraits.results.text_table import TextTable

# It is given the figures whose `section` is its name, and puts them where they belong.
Content = Callable[[Results, list[Picture]], Iterator[Block]]


@dataclass(frozen=True)
class Section:
    name: str  # its address in the page
    title: str
    blocks: list[Block]


def _predictions(results: Results, figures: list[Picture]) -> Iterator[Block]:
    yield from figures
    for task in results.tasks:
        if task != results.main_task:
            yield results.by_trait(task)
        if results.by_trait(task).rows and not results.compares_arms(task):
            yield tables.other_measures(results, task)
            yield tables.comparison_table(results, task)
    yield tables.largest_errors(results)


def _arms(results: Results, figures: list[Picture]) -> Iterator[Block]:
    for task in filter(results.compares_arms, results.tasks):
        yield from tables.score_tables(results, task)
        yield from (figure for figure in figures if figure.name.endswith(task))
        yield tables.comparison_table(results, task)
        yield tables.other_measures(results, task)


def _subgroups(results: Results, figures: list[Picture]) -> Iterator[Block]:
    for task in results.tasks:
        yield tables.beyond_subgroups_table(results, task)
        yield tables.subgroup_table(results, task)


def _learning_curve(results: Results, figures: list[Picture]) -> Iterator[Block]:
    yield about_curve(results)
    yield from figures


def _figures(results: Results, figures: list[Picture]) -> Iterator[Block]:
    yield from figures


def _paper(results: Results, figures: list[Picture]) -> Iterator[Block]:
    if figures:
        yield (
            "These are the measures of figures 6 to 8 in “The Effectiveness of Multi-Label "
            "Classification and Multi-Output Regression in Social Trait Recognition”, for this "
            "study."
        )
    yield from figures


def _data(results: Results, figures: list[Picture]) -> Iterator[Block]:
    yield tables.data_table(results)
    yield binding_terms(results.study)
    yield tables.rows_table(results)
    yield from figures


def _methods(results: Results, figures: list[Picture]) -> Iterator[Block]:
    yield from (text := methods(results)).split("\n\n")
    yield Listing("References", cited_in(text))


SECTIONS: dict[str, tuple[str, Content]] = {
    "predictions": ("The predictions", _predictions),
    "arms": ("Which way of training is best?", _arms),
    "subgroups": ("Subgroups of faces", _subgroups),
    "cues": ("What drives the impressions?", cue_section.content),
    "learning-curve": ("How many faces should I have rated?", _learning_curve),
    "raters": ("The raters", rater_section.content),
    "weights": ("The weights of the landmarks model", _figures),
    "paper": ("Fold by fold and bin by bin", _paper),
    "training": ("Training", _figures),
    "data": ("Data", _data),
    "methods": ("Methods", _methods),
}


def sections(results: Results, figures: list[Picture]) -> Iterator[Section]:
    """Yield the sections that have something to say about this study."""
    for name, (title, content) in SECTIONS.items():
        blocks = content(results, [figure for figure in figures if figure.section == name])
        if filled := [one for one in blocks if (one.rows if isinstance(one, TextTable) else one)]:
            yield Section(name, title, filled)
