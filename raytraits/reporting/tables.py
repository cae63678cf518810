"""The tables of the report and the model card, as rows of plain text."""

from typing import Any

from raytraits.data.text import loose_id
from raytraits.reporting.licences import learners, terms_of
from raytraits.reporting.plot_data import mean_predictions
from raytraits.results.answer import (
    METRIC_NAMES,
    RELIABILITY,
    label,
    of_training,
    score_name,
    what_was_selected,
)
from raytraits.results.summary import Results
from raytraits.results.text_table import TextTable, cell
from raytraits.results.trait_table import WITHIN_FOLDS
from raytraits.statistics.metrics import HEADLINE, METRICS
from raytraits.statistics.scores import MEAN
from raytraits.study.schema import CEILING, SELECTED

MOST_COLUMNS = 4  # of traits in one table, so that it fits a printed page
LARGEST_ERRORS = 5
NAMES = {
    "pearson": "Pearson",
    "spearman": "Spearman",
    "mae": "MAE",
    "rmse": "RMSE",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
}
ABOUT_SPREAD = (
    "Spread is the standard deviation of the predictions divided by that of the ratings. It is "
    "near 0 if a model always predicts the mean, and near Pearson's r if it is well calibrated."
)


def score_tables(results: Results, task: str) -> list[TextTable]:
    """Return each arm's score by trait, in as many tables as the traits need."""
    study, arms = results.study, _by_arm(results, task)
    traits = [*study.traits, MEAN] if len(study.traits) > 1 else study.traits
    metric = HEADLINE[task]
    rows = [[arm, *(cell(own.get((metric, t))) for t in traits)] for arm, own in arms.items()]
    first = next(iter(arms.values()))
    if any((CEILING, trait) in first for trait in traits):
        rows.append([RELIABILITY, *(cell(first.get((CEILING, trait))) for trait in traits)])
    remark = 'The row "floor" is the level of chance: it guesses the same for every face.'
    if SELECTED in arms:
        remark += f" {what_was_selected(study, results.trials, task)}"
        remark += " It is the score to report for trying all arms and keeping the best."
    title = f"Out-of-fold {score_name(study, task)}, with 95% intervals"
    starts = range(0, len(traits), MOST_COLUMNS)
    return [
        TextTable(
            f"{title}, continued" if start else title,
            ["arm", *traits[start : start + MOST_COLUMNS]],
            [[name, *cells[start : start + MOST_COLUMNS]] for name, *cells in rows],
            remark if start == starts[-1] else "",
        )
        for start in starts
    ]


def other_measures(results: Results, task: str) -> TextTable:
    averaged = set(results.scores.metric[results.scores.trait == MEAN]) - {HEADLINE[task]}
    others = [other for other in METRICS[task] if other in averaged]
    header = ["arm", *(NAMES.get(other, other) for other in others)]
    rows = [
        [arm, *(cell(own.get((other, MEAN)), "z.2f") for other in others)]
        for arm, own in _by_arm(results, task).items()
    ]
    remark = "Measures other than errors compare only faces in the same fold. "
    remark += ABOUT_SPREAD if "spread" in others else ""
    means = ", as means over the traits" if len(results.study.traits) > 1 else ""
    return TextTable(f"Other measures of {task}{means}", header, rows, remark)


def _by_arm(results: Results, task: str) -> dict[str, dict[Any, Any]]:
    scores = results.scores[results.scores.task == task]
    if not results.compares_arms(task):  # `selected` would only repeat the one arm
        scores = scores[scores.regime != SELECTED]
    return {
        label(results.study, *arm): rows.set_index(["metric", "trait"]).to_dict("index")
        for arm, rows in scores.groupby(["model", "regime"], sort=False)
    }


def comparison_table(results: Results, task: str) -> TextTable:
    study, pairs = results.study, results.comparisons[results.comparisons.task == task]
    rows, shown = [], _by_arm(results, task)
    for row in pairs.to_dict("records"):
        first = label(study, row["first_model"], row["first_regime"])
        second = label(study, row["second_model"], row["second_regime"])
        if first in shown and second in shown:
            p = "< 0.001" if row["p_adjusted"] < 0.001 else f"{row['p_adjusted']:.3f}"
            verdict, gap = row["verdict"].replace("first", first), row["difference"]
            rows.append([f"{first} against {second}", verdict, cell(row | {"value": gap}), p])
    header = ["pair", "verdict", f"difference in {METRIC_NAMES[task]}", "adjusted p"]
    remark = (
        "The test allows for overlapping training sets. The verdicts and p are corrected for the "
        "number of pairs, but the intervals are not. An unclear difference does not prove equality."
    )
    return TextTable(f"Paired comparisons of {task}", header, rows, remark, text_columns=2)


def largest_errors(results: Results) -> TextTable:
    arm, own = results.of_leading_arm(results.predictions, "regression")
    photos, rows = mean_predictions(own), []
    photos = photos.assign(error=photos.prediction - photos.rating)
    for trait, faces in photos.groupby("trait", sort=False):
        rows.append([str(trait)])
        worst = faces.sort_values("error", key=abs, ascending=False, kind="stable")
        rows += [
            [
                row["image"],
                f"{row['rating']:.2f}",
                f"{row['prediction']:.2f}",
                f"{row['error']:+.2f}",
            ]
            for row in worst[:LARGEST_ERRORS].to_dict("records")
        ]
    remark = (
        f"Scale: {results.stored.scales}. Look at these photos: a large error can mean a "
        "mislabelled file, or a cue that raters use and the model misses."
    )
    title = _of_arm(results, "regression", "The photos with the largest errors", arm)
    return TextTable(title, ["photo", "rated", "predicted", "error"], rows, remark)


def beyond_subgroups_table(results: Results, task: str) -> TextTable:
    arm, own = results.of_leading_arm(results.beyond_subgroups, task)
    shown = {
        "alone": "the column alone",
        "score": "the model alone",
        "both": "both together",
        "added": "the model adds",
    }
    rows = []
    for column, traits in own.groupby("subgroup", sort=False):
        rows.append([str(column)])
        rows += [
            [row["trait"], *(cell(row, "z.2f", name) for name in shown)]
            for row in traits.to_dict("records")
        ]
    metric = METRIC_NAMES[task]
    remark = (
        f"The first figure is the {metric} from knowing only that column, without the photo, on "
        "the same folds. Both together is a fit to the column and the model's predictions. What "
        "the model adds is both together minus the column alone. It is near 0 if the model finds "
        "nothing in the photo beyond what the column tells."
    )
    header = ["trait", *shown.values()]
    title = _of_arm(
        results, task, f"The {metric} of each subgroup column alone and with the model", arm
    )
    return TextTable(title, header, rows, remark)


def subgroup_table(results: Results, task: str) -> TextTable:
    arm, own = results.of_leading_arm(results.subgroups, task)
    scores = {"r2": "R²", "pearson": "r"} if task == "regression" else {}
    rows = []
    for trait, parts in own.groupby("trait", sort=False):
        rows.append([str(trait)])
        rows += [
            [
                f"{row['subgroup']}: {row['value']}",
                *(cell(row, "z.2f", name) for name in (*scores, "error", "offset")),
                *(f"{row[key]:,}" for key in ("faces", "people")),
            ]
            for row in parts.to_dict("records")
        ]
    header = [
        "subgroup",
        *scores.values(),
        "mean absolute error",
        "mean offset",
        "photos",
        "people",
    ]
    remark = (
        f"R² and r use only the faces of that subgroup. {WITHIN_FOLDS[task]} " if scores else ""
    )
    remark += (
        "A positive offset means predictions above the ratings. An offset of 0 does not show that "
        "the model is fair, only that it follows the raters, stereotypes included."
    )
    title = _of_arm(results, task, f"{task.title()} within each subgroup", arm)
    return TextTable(title, header, rows, remark)


def _of_arm(results: Results, task: str, title: str, arm: str) -> str:
    return title + of_training(arm) if results.compares_arms(task) else title


def data_table(results: Results) -> TextTable:
    study, rows = results.study, []
    for name, about in results.stored.provenance["datasets"].items():
        faces = results.faces[results.faces.dataset == name]
        use = "target" if name == study.target else f"source of {', '.join(learners(study, name))}"
        people = faces.person[faces.status == "kept"].map(loose_id).nunique()
        rows.append([name, use, terms_of(study, name), f"{about['kept']:,}", f"{people:,}"])
    header = ["name", "use", "credit and licence", "photos", "people"]
    return TextTable("Data sets", header, rows, text_columns=3)


def rows_table(results: Results) -> TextTable:
    rows = [
        [name, one["table"], one["reason"], one["first"], f"{one['rows']:,}"]
        for name, about in results.stored.provenance["datasets"].items()
        for one in about["rows"]
    ]
    header = ["data set", "table", "used, or why not", "first rows", "rows"]
    return TextTable("What became of each row of ratings", header, rows, text_columns=4)
