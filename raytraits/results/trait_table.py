"""The table that the report and the terminal open with: each trait's scores, and their limits."""

import math
from typing import Any

import pandas as pd

from raytraits.results.answer import (
    FLOOR_NAMES,
    METRIC_NAMES,
    RELIABILITY,
    label,
    leading_arm,
    of_training,
    score_name,
)
from raytraits.results.stored import Stored
from raytraits.results.text_table import TextTable, cell
from raytraits.statistics.metrics import HEADLINE
from raytraits.statistics.scores import MEAN
from raytraits.study.schema import CEILING, FLOOR

SECOND = {"regression": ("pearson", "r"), "classification": ("auc", "AUC")}
MEANINGS = {
    "regression": "R² is the share of the variance in mean ratings that is predicted, and r is "
    "the mean of the folds' correlations between ratings and predictions.",
    "classification": "Accuracy is the share of faces that are put in the right class, high or "
    "low. AUC is the chance that a high face is ranked above a low one.",
}
WITHIN_FOLDS = {
    task: f"Each fold has its own model, so {name} compares only faces in the same fold, and "
    f"differs from the {name} of all predictions pooled."
    for task, (_, name) in SECOND.items()
}
ABOUT_RELIABILITY = (
    "The reliability is the share of the variance in mean ratings that other raters would "
    "reproduce. A model can score above it by learning the taste of these particular raters."
)
UNSEEN = {
    "person": "Each photo is predicted by a model that was trained without that person.",
    "photo": "Each photo is predicted by a model that was trained without it, but that may have "
    "seen other photos of the same person.",
}


def trait_table(stored: Stored, scores: pd.DataFrame, task: str) -> TextTable:
    study, scores = stored.study, scores[scores.task == task]
    if (arm := leading_arm(scores, task)) is None:
        return TextTable("", [], [])
    own, floor = (_of_arm(scores, *one) for one in (arm, (FLOOR, FLOOR)))
    metric, (second, second_name) = HEADLINE[task], SECOND[task]
    ceilings = {trait: row["value"] for (name, trait), row in own.items() if name == CEILING}
    rows = []
    for trait in [*study.traits, MEAN] if len(study.traits) > 1 else study.traits:
        row = [trait, *(cell(own.get((name, trait)), "z.2f") for name in (metric, second))]
        row.append(cell({"value": floor[metric, trait]["value"]}, "z.2f"))
        row += [cell({"value": ceilings.get(trait, math.nan)}, ".2f")] if ceilings else []
        rows.append(row)
    header = ["trait", METRIC_NAMES[task], second_name, FLOOR]
    remark = (
        f"{UNSEEN[study.folds_by]} {MEANINGS[task]} {WITHIN_FOLDS[task]} "
        f"Brackets hold 95% intervals. The floor is the score for guessing {FLOOR_NAMES[task]}."
    )
    if ceilings:
        header.append(RELIABILITY)
        remark += f" {ABOUT_RELIABILITY}"
    title = f"{task.title()}: out-of-fold {score_name(study, task)}"
    if sum(one.task == task for one in study.arms) > 1:
        title += of_training(label(study, *arm))
    return TextTable(title, header, rows, remark)


def _of_arm(scores: pd.DataFrame, model: str, regime: str) -> dict[Any, Any]:
    rows = scores[(scores.model == model) & (scores.regime == regime)]
    return rows.set_index(["metric", "trait"]).to_dict("index")
