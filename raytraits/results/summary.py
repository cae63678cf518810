"""The tables of a finished study, and how a terminal shows them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from raytraits.results import answer
from raytraits.results.explanation import Explanation, load_explanation
from raytraits.results.stored import Stored
from raytraits.results.text_table import TextTable
from raytraits.results.trait_table import WITHIN_FOLDS, trait_table
from raytraits.statistics.comparisons import compare
from raytraits.statistics.metrics import HEADLINE
from raytraits.statistics.raters import by_rater_group, describe_raters
from raytraits.statistics.scores import MEAN, score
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

    @cached_property
    def raters(self) -> pd.DataFrame:
        """The rows of raters.csv. Without that file, those that faces.csv alone can give."""
        return _raters(self.stored)

    @cached_property
    def rater_groups(self) -> pd.DataFrame:
        """How well each arm predicts the mean ratings of each group of raters."""
        scores = by_rater_group(self.predictions, self.stored.rater_group_means)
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
        _, gains = self.of_leading_arm(self.beyond_subgroups, task)
        overall = answer.how_well(self.stored, self.scores, self.comparisons, task)
        return " ".join([overall, *answer.from_subgroups(gains, task)])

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
    predictions = stored.predictions
    tables = (
        _with_raters_interval(score(stored.with_noise()), _raters(stored)),
        compare(predictions),
        by_subgroup(predictions, stored.target_faces),
        beyond_subgroups(predictions, stored.target_faces),
    )
    return Results(stored, *(table.assign(note=stored.study.short_notice) for table in tables))


def _raters(stored: Stored) -> pd.DataFrame:
    if len(stored.raters):
        return stored.raters
    found = describe_raters(stored.traits_of_unknown_raters, stored.target_faces, {})
    return found.table.assign(note=stored.study.short_notice)


def _with_raters_interval(scores: pd.DataFrame, raters: pd.DataFrame) -> pd.DataFrame:
    """Give each ceiling the interval of its reliability, which allows for sampling raters too."""
    own = raters[(raters.measure == "reliability") & (raters.group == "")].set_index("trait")
    traits, ends = scores.trait[scores.metric == CEILING], ["low", "high"]
    if len(named := traits[traits != MEAN].unique()) == 1:
        traits = traits.replace(MEAN, named[0])
    traits = traits[traits.isin(own.dropna(subset=ends).index)]
    scores = scores.copy()
    scores.loc[traits.index, ends] = own.loc[traits, ends].to_numpy(float)
    # A reliability that is estimated below 0 counts as 0 there, and its interval starts at 0.
    scores.loc[traits.index, "value"] = scores.value.clip(lower=0)
    return scores


def _arms_table(study: Study, scores: pd.DataFrame, task: str) -> TextTable:
    ceiling = scores[(scores.metric == CEILING) & (scores.regime == FLOOR)]
    headline = scores[scores.metric == HEADLINE[task]]
    arms = {
        FLOOR_LABELS[task] if arm[1] == FLOOR else answer.label(study, *arm): rows
        for arm, rows in headline.groupby(["model", "regime"], sort=False)
    }
    traits, lines = [*headline.trait[headline.trait != MEAN].unique(), MEAN], []
    for name, rows in arms.items() if ceiling.empty else [*arms.items(), (CEILING, ceiling)]:
        numbers = rows.set_index("trait").reindex(traits)[["value", "low", "high"]]
        cells = numbers.map("{:z.3f}".format).mask(numbers.isna(), "n/a")
        lines.append([name, *cells.value, f"{cells.low[MEAN]}, {cells.high[MEAN]}"])
    title = f"{task.title()}: {answer.METRIC_NAMES[task]} of each way of training"
    return TextTable(title, ["arm", *traits, "  95% interval"], lines)
