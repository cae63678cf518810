"""Puts a study's scores and comparisons into words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from raytraits.models.base import in_words
from raytraits.results.stored import Stored
from raytraits.results.text_table import cell
from raytraits.statistics.comparisons import CLEAR
from raytraits.statistics.metrics import HEADLINE
from raytraits.statistics.scores import MEAN
from raytraits.study.schema import CEILING, FLOOR, SELECTED, Study

METRIC_NAMES = {"regression": "R²", "classification": "accuracy"}
FLOOR_NAMES = {"regression": "the mean rating", "classification": "the majority class"}
# The answer names a subgroup column that has this much R² in common with the model, and this
# share of the model's R².
LEAST_OVERLAP, MUCH = 0.05, 1 / 3
RELIABILITY = "reliability"  # what a reader sees for the metric `ceiling`, which a model can pass
MOST_NAMED = 3  # traits in one sentence


def label(study: Study, model: Any, regime: Any) -> str:
    """Return the shortest name that tells an arm from the others of its task."""
    if len(study.models) == 1 or model == regime:
        return str(regime)
    return str(model) if len(study.regimes) == 1 else f"{model} {regime}"


def score_name(study: Study, task: str) -> str:
    """Name the task's score, and also the model if the arms' labels leave it out."""
    of_model = f" of the model {next(iter(study.models))}" if len(study.models) == 1 else ""
    return METRIC_NAMES[task] + of_model


def of_training(arm: str) -> str:
    """Say in a table's title which arm it is about, given that arm's label."""
    if arm == SELECTED:
        return " (way of training chosen by validation)"
    return f" (way of training: {arm})"


def leading_arm(scores: pd.DataFrame, task: str) -> tuple[str, str] | None:
    """Return `selected` if it had a choice, and otherwise the arm with the highest score."""
    scored = _headlines(scores, task)
    arms = [arm for arm in scored if arm[1] not in (FLOOR, SELECTED)]
    chosen = (SELECTED, SELECTED)
    return chosen if chosen in scored and len(arms) != 1 else next(iter(arms), None)


def how_well(stored: Stored, scores: pd.DataFrame, comparisons: pd.DataFrame, task: str) -> str:
    if (arm := leading_arm(scores, task)) is None:
        return f"No arm finished its {task}, so there is no score."
    study, rows = stored.study, _headlines(scores, task)
    own, floor = rows[arm], rows[FLOOR, FLOOR]
    asked = [one for one in study.arms if one.task == task]
    subject, caveat = label(study, *arm), ""
    if len(asked) == 1:
        subject = f"the model {asked[0].model}"
    elif arm[1] == SELECTED:
        subject = "the model chosen by validation"
    elif sum(one[1] not in (FLOOR, SELECTED) for one in rows) > 1:
        caveat = " This is the highest-scoring arm, so its score is slightly optimistic."
    unseen = "people" if study.folds_by == "person" else "photos"
    count = len(study.traits)
    traits = f"{study.traits[0]} with" if count == 1 else f"{count} traits with a mean"
    better = _clearly_better(comparisons, task, arm, (FLOOR, FLOOR))
    weak = _near_floor(scores, task, arm) if better and count > 1 else []
    exceptions = f", though not for {in_words(weak)}" if weak else ""
    return (
        f"For {unseen} it had not seen, {subject} predicts the ratings of {traits} "
        f"{METRIC_NAMES[task]} of {_with_interval(own)}. "
        f"By a paired test, that is {'clearly' if better else 'not clearly'} better than "
        f"guessing {FLOOR_NAMES[task]} ({floor['value']:z.2f}){exceptions}.{caveat}"
    ) + _about_reliability(scores[scores.task == task])


def from_subgroups(gains: pd.DataFrame, task: str) -> Iterator[str]:
    """Name each subgroup column that accounts for much of a score. The table is of one arm."""
    much = (gains.overlap >= LEAST_OVERLAP) & (gains.overlap_share >= MUCH)
    lead = "Much of the score can be had without the photo: knowing"
    named = gains[much].sort_values("overlap", ascending=False)
    for column, own in named.groupby("subgroup", sort=False):
        rows = own[:MOST_NAMED].to_dict("records")
        alone = [f"{row['alone']:.2f} for {row['trait']}" for row in rows]
        added = [f"{_with_interval(row, 'added')} for {row['trait']}" for row in rows]
        yield f"{lead} only {column} gives {METRIC_NAMES[task]} of {in_words(alone)}."
        yield f"To that, the model adds {in_words(added)}."
        lead = "Knowing"


def which_arm(stored: Stored, scores: pd.DataFrame, comparisons: pd.DataFrame, task: str) -> str:
    study, rows = stored.study, _headlines(scores, task)
    arms = [arm for arm in rows if arm[1] not in (FLOOR, SELECTED)]
    if sum(arm.task == task for arm in study.arms) < 2:
        return "The study asked for one way of training, so there is nothing to compare."
    if len(arms) < 2:
        return "Fewer than two ways of training finished, so none could be compared."
    best, *others = arms
    names = {arm: f"{label(study, *arm)} ({rows[arm]['value']:z.2f})" for arm in arms}
    behind = [names[arm] for arm in others if _clearly_better(comparisons, task, best, arm)]
    level = [names[arm] for arm in others if names[arm] not in behind]
    findings = [f"is clearly ahead of {in_words(behind)}"] if behind else []
    findings += [f"shows no clear difference from {in_words(level)}"] if level else []
    in_order = [names[arm] for arm in others] == level + behind
    why = "" if in_order else " A larger difference can be unclear if it varies more between folds."
    return f"The highest score is that of {names[best]}, which {' but '.join(findings)}.{why}"


def what_was_selected(study: Study, trials: pd.DataFrame, task: str) -> str:
    picks = trials[(trials.task == task) & trials.selected.astype(bool)]
    counts: dict[Any, int] = picks[["model", "regime"]].value_counts().to_dict()
    named = [f"{label(study, *arm)} in {counted(n, 'fold')}" for arm, n in counts.items()]
    return (
        'The row "selected" takes the arm that did best in validation in each fold: '
        f"{in_words(named)}."
    )


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _headlines(scores: pd.DataFrame, task: str) -> dict[Any, Any]:
    """Return the score over all traits and its interval, by model and regime, the best first."""
    rows = scores[(scores.task == task) & (scores.metric == HEADLINE[task])]
    means = rows[rows.trait == MEAN].sort_values("value", ascending=False, kind="stable")
    return means.set_index(["model", "regime"]).to_dict("index")


def _near_floor(scores: pd.DataFrame, task: str, arm: tuple[str, str]) -> list[str]:
    """Return the traits whose interval reaches down to the floor, or to 0."""
    rows = scores[(scores.task == task) & (scores.metric == HEADLINE[task])]
    own = rows[(rows.model == arm[0]) & (rows.regime == arm[1])].set_index("trait")
    low = own.low.fillna(own.value)
    floor = rows[rows.regime == FLOOR].set_index("trait").value
    return [str(trait) for trait in own.index.drop(MEAN) if not low[trait] > max(0, floor[trait])]


def _about_reliability(scores: pd.DataFrame) -> str:
    rows = scores[(scores.metric == CEILING) & (scores.trait == MEAN)].to_dict("records")
    return f" The mean ratings have a reliability of {_with_interval(rows[0])}." if rows else ""


def _with_interval(row: dict[Any, Any], name: str = "") -> str:
    return (
        cell(row, "z.2f", name)
        .replace("[", "(95% interval ")
        .replace(", ", " to ")
        .replace("]", ")")
    )


def _clearly_better(comparisons: pd.DataFrame, task: str, first: Any, second: Any) -> bool:
    columns = ["task", "first_model", "first_regime", "second_model", "second_regime", "verdict"]
    return bool((comparisons[columns] == [task, *first, *second, CLEAR]).all(axis=1).any())
