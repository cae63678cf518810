"""The tables of the report and the model card, as rows of plain text."""

from raytraits.data.text import loose_id
from raytraits.results.answer import METRIC_NAMES, label, score_name, what_was_selected
from raytraits.results.summary import Results
from raytraits.results.text_table import TextTable, cell
from raytraits.statistics.metrics import HEADLINE, METRICS
from raytraits.statistics.scores import MEAN
from raytraits.study.schema import CEILING, SELECTED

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
    study, scores = results.study, results.scores[results.scores.task == task]
    arms = {
        label(study, *arm): rows.set_index(["metric", "trait"]).to_dict("index")
        for arm, rows in scores.groupby(["model", "regime"], sort=False)
    }
    traits = [*study.traits, MEAN] if len(study.traits) > 1 else study.traits
    metric = HEADLINE[task]
    rows = [[arm, *(cell(own.get((metric, t))) for t in traits)] for arm, own in arms.items()]
    first = next(iter(arms.values()))
    if any((CEILING, trait) in first for trait in traits):
        rows.append([CEILING, *(cell(first.get((CEILING, trait))) for trait in traits)])
    remark = 'The row "floor" is the level of chance: it guesses the same for every face.'
    if SELECTED in arms:
        remark += f" {what_was_selected(study, results.trials, task)}"
        remark += " It is the score to report for trying all arms and keeping the best."
    if unknown := [t for t in results.stored.traits_of_unknown_raters if (CEILING, t) in first]:
        remark += (
            f" The ceiling for {', '.join(unknown)} was estimated without knowing who gave each "
            "rating. It is a lower bound, provided that nobody rated a face twice."
        )
    title = f"Out-of-fold {score_name(study, task)}, with 95% intervals"
    headline = TextTable(title, ["arm", *traits], rows, remark)

    others = [other for other in METRICS[task] if other != metric]
    header = ["arm", *(NAMES.get(other, other) for other in others)]
    rows = [[arm, *(cell(own.get((m, MEAN))) for m in others)] for arm, own in arms.items()]
    remark = "Measures other than errors compare only faces in the same fold. "
    remark += ABOUT_SPREAD if "spread" in others else ""
    return [headline, TextTable("Other measures, as means over the traits", header, rows, remark)]


def comparison_table(results: Results, task: str) -> TextTable:
    study, pairs = results.study, results.comparisons[results.comparisons.task == task]
    rows = [
        [
            first := label(study, row["first_model"], row["first_regime"]),
            label(study, row["second_model"], row["second_regime"]),
            row["verdict"].replace("first", first),
            cell(row | {"value": row["difference"]}),
            "< 0.001" if row["p_adjusted"] < 0.001 else f"{row['p_adjusted']:.3f}",
        ]
        for row in pairs.to_dict("records")
    ]
    header = ["higher", "lower", "verdict", f"difference in {METRIC_NAMES[task]}", "adjusted p"]
    remark = (
        "The test allows for overlapping training sets. The verdicts and p are corrected for the "
        "number of pairs, but the intervals are not. An unclear difference does not prove equality."
    )
    return TextTable("Paired comparisons", header, rows, remark, text_columns=3)


def subgroup_table(results: Results, task: str) -> TextTable:
    arm, own = results.of_leading_arm(results.subgroups, task)
    rows = [
        [
            *(row[key] for key in ("subgroup", "value", "trait")),
            *(f"{row[key]:,}" for key in ("faces", "people")),
            f"{row['error']:.2f}",
            cell({"value": row["offset"], "low": row["offset_low"], "high": row["offset_high"]}),
        ]
        for row in own.to_dict("records")
    ]
    header = ["subgroup", "value", "trait", "faces", "people", "mean error", "mean offset"]
    remark = (
        "A positive offset means predictions above the ratings. An offset of 0 does not show that "
        "the model is fair, only that it follows the raters, stereotypes included."
    )
    return TextTable(f"By subgroup: {arm}", header, rows, remark, 3)


def data_table(results: Results) -> TextTable:
    study, rows = results.study, []
    for name, about in results.stored.provenance["datasets"].items():
        faces = results.faces[results.faces.dataset == name]
        unstated = "drawn by the program" if about["drawn"] else "not stated in the study file"
        use = "target" if name == study.target else "pretraining"
        people = faces.person[faces.status == "kept"].map(loose_id).nunique()
        licence = study.datasets[name].licence or unstated
        rows.append([name, use, licence, f"{about['kept']:,}", f"{people:,}"])
    header = ["name", "use", "credit and licence", "photos", "people"]
    return TextTable("Data sets", header, rows, text_columns=3)


def rows_table(results: Results) -> TextTable:
    rows = [
        [name, one["table"], one["reason"], one["examples"], f"{one['rows']:,}"]
        for name, about in results.stored.provenance["datasets"].items()
        for one in about.get("rows", [])  # results of the first release have none
    ]
    header = ["data set", "table", "used, or why not", "rarest values, or first rows", "rows"]
    return TextTable("What became of each row of ratings", header, rows, text_columns=4)
