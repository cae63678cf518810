"""The tables of a finished study, and how a terminal shows them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from raytraits.results import answer
from raytraits.results.explanation import Explanation, load_explanation
from raytraits.results.raters import about_panels
from raytraits.results.stored import Stored
from raytraits.results.text_table import TextTable
from raytraits.results.trait_table import WITHIN_FOLDS, trait_table
from raytraits.statistics.comparisons import compare
from raytraits.statistics.metrics import HEADLINE
from raytraits.statistics.raters import by_rater_group
from raytraits.statistics.scores import ARM, MEAN, score
from raytraits.statistics.subgroups import beyond_subgroups, by_subgroup
from raytraits.study.schema import CEILING, FLOOR, SELECTED, Study

FLOOR_LABELS = {"regression": "floor (mean)", "classification": "floor (majority)"}


@dataclass(frozen=True, eq=False)
class Results:
    """The tables of a finished study, as `tune` and `report` return them."""

    stored: Stored
    scores: pd.DataFrame
    comparisons: pd.DataFrame
    subgroups: pd.DataFrame
    beyond_subgroups: pd.DataFrame
    credited: pd.DataFrame  # the predictions as they are scored, without chance gaps between panels

    @property
    def raters(self) -> pd.DataFrame:
        return self.stored.raters

    @cached_property
    def rater_groups(self) -> pd.DataFrame:
        """How well each arm predicts the mean ratings of each group of raters."""
        scores = by_rater_group(self.credited, self.stored.rater_group_means)
        return scores.assign(note=self.study.short_notice)

    @cached_property
    def explanation(self) -> Explanation | None:
        """What `explain` found, if it has been run."""
        return load_explanation(self.folder)

    @property
    def learning_curve(self) -> pd.DataFrame:
        return self.stored.learning_curve

    @property
    def folder(self) -> Path:
        return self.stored.folder

    @property
    def study(self) -> Study:
        return self.stored.study

    @property
    def faces(self) -> pd.DataFrame:
        return self.stored.faces

    @property
    def predictions(self) -> pd.DataFrame:
        return self.stored.predictions

    @property
    def trials(self) -> pd.DataFrame:
        return self.stored.trials

    @property
    def trained_trials(self) -> pd.DataFrame:
        """The trials, without the rows of ensembles."""
        return self.trials[self.trials.model.isin([arm.model for arm in self.study.trained_arms])]

    @property
    def failures(self) -> dict[str, str]:
        """The cause of each failure, by the name of the arm."""
        return dict(self.stored.provenance["failed_arms"])

    @property
    def notice(self) -> str:
        return self.study.notice

    @property
    def answer(self) -> tuple[str, str, str]:
        """How well the model predicts, which arm did best, and what the numbers mean."""
        facts = self.stored, self.scores, self.comparisons, self.main_task
        meaning = self.notice.replace("Predicts", "The model predicts", 1)
        return self._how_well(self.main_task), answer.which_arm(*facts), meaning

    @property
    def main_task(self) -> str:
        """Regression, unless only classifiers have scores."""
        scored = set(self.scores.task[self.scores.regime != FLOOR]) or set(self.study.tasks)
        return "regression" if "regression" in scored else "classification"

    @property
    def tasks(self) -> list[str]:
        """The study's tasks, with the main one first."""
        return sorted(self.study.tasks, key=lambda task: task != self.main_task)

    def compares_arms(self, task: str) -> bool:
        return sum(arm.task == task for arm in self.study.arms) > 1

    def of_leading_arm(self, table: pd.DataFrame, task: str) -> tuple[str, pd.DataFrame]:
        """Return the label of the arm that the answer is about, and its rows of the table."""
        model, regime = answer.leading_arm(self.scores, task) or ("", "")
        rows = table[(table.task == task) & (table.model == model) & (table.regime == regime)]
        return answer.label(self.study, model, regime), rows

    def by_trait(self, task: str) -> TextTable:
        """Return the table of each trait's scores, for the arm that the answer is about."""
        return trait_table(self.stored, self.scores, task)

    def _how_well(self, task: str) -> str:
        overall = answer.how_well(self.stored, self.scores, self.comparisons, task)
        return " ".join([overall, *about_panels(self.raters), *self.from_subgroups(task)])

    def from_subgroups(self, task: str) -> Iterator[str]:
        """Name the subgroup columns that account for much of the score."""
        return answer.from_subgroups(self.of_leading_arm(self.beyond_subgroups, task)[1], task)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        study = self.study
        for task in self.scores.task.unique():
            scores = self.scores[self.scores.task == task]
            if (by_trait := self.by_trait(task)).rows:
                yield replace(by_trait, remark=WITHIN_FOLDS[task])
            if several := self.compares_arms(task):
                yield _arms_table(study, scores, task)
            yield Text(f"\n{self._how_well(task)}")
            if several:
                yield Text(answer.which_arm(self.stored, scores, self.comparisons, task))
            if several and SELECTED in set(scores.regime):
                yield Text(answer.what_was_selected(study, self.trials, task))
        lost = self.trials[self.trials.status.isin(["diverged", "failed"])]
        for status, trials in lost.groupby("status"):
            count = f"{len(trials)} of {len(self.trained_trials)} trials"
            first = trials.iloc[0]
            where = answer.label(study, first.model, first.regime)
            yield Text(f"{count} {status}; the first, of {where}: {first.reason}")
        for arm, cause in self.failures.items():
            yield Text(f"FAILED {arm}, {cause}", style="bold red")
        yield Text(self.notice)


def analyse(stored: Stored) -> Results:
    predictions, faces = stored.panels.credited(stored.predictions), stored.target_faces
    tables = (
        _with_reliability(stored.scales.comparable(score(predictions)), stored),
        compare(predictions),
        by_subgroup(predictions, faces),
        beyond_subgroups(stored.predictions, faces, stored.panels),
    )
    noted = [table.assign(note=stored.study.short_notice) for table in tables]
    return Results(stored, noted[0], noted[1], noted[2], noted[3], predictions)


def _with_reliability(scores: pd.DataFrame, stored: Stored) -> pd.DataFrame:
    """Give each regressor the rows `ceiling`, which hold the reliabilities of raters.csv."""
    raters, numbers = stored.raters, ["value", "low", "high"]
    own = raters[(raters.measure == "reliability") & (raters.group == "")][["trait", *numbers]]
    if len(own) == len(stored.study.traits):
        # Raters are often shared, so the traits' errors are taken to go together.
        own = pd.concat([own, own[numbers].mean(skipna=False).to_frame().T.assign(trait=MEAN)])
    arms = scores.loc[scores.task == "regression", ARM].drop_duplicates()
    rows = arms.merge(own.assign(metric=CEILING), how="cross")
    return pd.concat([scores, rows], ignore_index=True) if len(rows) else scores


def _arms_table(study: Study, scores: pd.DataFrame, task: str) -> TextTable:
    ceiling = scores[(scores.metric == CEILING) & (scores.regime == FLOOR)]
    headline = scores[scores.metric == HEADLINE[task]]
    arms = {
        FLOOR_LABELS[task] if arm[1] == FLOOR else answer.label(study, *arm): rows
        for arm, rows in headline.groupby(["model", "regime"], sort=False)
    }
    traits, lines = [*headline.trait[headline.trait != MEAN].unique(), MEAN], []
    for name, rows in (
        arms.items() if ceiling.empty else [*arms.items(), (answer.RELIABILITY, ceiling)]
    ):
        numbers = rows.set_index("trait").reindex(traits)[["value", "low", "high"]]
        cells = numbers.map("{:z.3f}".format).mask(numbers.isna(), "n/a")
        lines.append([name, *cells.value, f"{cells.low[MEAN]}, {cells.high[MEAN]}"])
    title = f"{task.title()}: {answer.METRIC_NAMES[task]} of each way of training"
    return TextTable(title, ["arm", *traits, "  95% interval"], lines)
