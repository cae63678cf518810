"""Decides which figures a study gets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd

from raytraits.data.ratings.labels import NO_PHOTO
from raytraits.reporting import plot_data
from raytraits.reporting.drawing import Drawer
from raytraits.reporting.sheet import Sheet
from raytraits.results.answer import METRIC_NAMES, label
from raytraits.results.explanation import WHOLE
from raytraits.results.summary import Results
from raytraits.statistics import paper_scores
from raytraits.statistics.metrics import HEADLINE
from raytraits.statistics.scores import ARM, MEAN
from raytraits.study.schema import CEILING, SELECTED


@dataclass(frozen=True)
class Plot:
    name: str
    section: str  # its name in sections.py
    title: str
    caption: str
    numbers: pd.DataFrame
    draw: Callable[[pd.DataFrame], Sheet]


def plan_figures(results: Results) -> list[Plot]:
    study = results.study
    arms = dict.fromkeys(label(study, arm.model, arm.regime) for arm in study.arms)
    drawer = Drawer(list(arms), study.notice)
    plots = [*_paper_figures(results, drawer)]
    for task in study.tasks:
        plots += [*_scores(results, task, drawer), *_training(results, task, drawer)]
    for part in (_regions, _learning_curve, _weights, _cleaning):
        plots += part(results, drawer)
    return [plot for plot in plots if len(plot.numbers)]


def _paper_figures(results: Results, drawer: Drawer) -> Iterator[Plot]:
    tasks, rows = results.study.tasks, results.stored.scales.common(results.credited)
    rows = rows[rows.regime != SELECTED]
    judged = "classification" if "classification" in tasks else "regression"
    threshold = "the scale's midpoint"
    if results.study.threshold == "median":
        threshold = "the median of the training faces, or next to it if ratings are tied there"
    caption = f"How often a face is put on the correct side of the threshold, which is {threshold}."
    if judged == "regression":
        caption += " No classifier was trained, so the predicted ratings were split there."
    yield Plot(
        "accuracy-by-fold",
        "paper",
        "Accuracy by fold",
        caption,
        paper_scores.accuracy_by_fold(rows[rows.task == judged]),
        partial(drawer.by_fold, column="accuracy"),
    )
    if "regression" in tasks:
        yield Plot(
            "distance-by-fold",
            "paper",
            "Euclidean distance by fold",
            "The mean distance from prediction to rating, on 1-7 as in the paper. Lower is better.",
            paper_scores.distance_by_fold(rows),
            partial(drawer.by_fold, column="distance"),
        )
        yield Plot(
            "binning-accuracy",
            "paper",
            "Binning accuracy",
            "For ratings in each bin of 1-7, as in the paper, the share of predictions within 0.5. "
            "The small numbers count faces, and an empty bin has no point. A narrow peak means "
            "predictions near the mean.",
            paper_scores.binning_accuracy(rows),
            drawer.binning,
        )


def _scores(results: Results, task: str, drawer: Drawer) -> Iterator[Plot]:
    scores = results.scores[results.scores.task == task]
    ceilings = scores[scores.metric == CEILING].groupby("trait").value.first()
    headline = scores[scores.metric == HEADLINE[task]]
    arm, predictions = results.of_leading_arm(results.predictions, task)
    if predictions.empty:
        return
    if task == "regression":
        averaged = ", averaged over the repeats" if results.study.repeats > 1 else ""
        yield Plot(
            "predicted-against-rated",
            "predictions",
            "Predicted against rated" + (f": {arm}" if results.compares_arms(task) else ""),
            f"Each dot is a photo, predicted by the model of the fold that left it out{averaged}. "
            "On the dotted line, the prediction equals the mean rating.",
            plot_data.mean_predictions(predictions),
            drawer.predicted_against_rated,
        )
    if results.compares_arms(task):
        yield Plot(
            f"arms-{task}",
            "arms",
            f"The {METRIC_NAMES[task]} of each arm",
            "The lines are 95% intervals. All arms are tested on the same faces, so two can differ "
            "even if their intervals overlap: see the paired comparisons.",
            _without_lone_mean(headline).assign(ceiling=headline.trait.map(ceilings)),
            partial(drawer.scores, metric=METRIC_NAMES[task]),
        )


def _without_lone_mean(table: pd.DataFrame) -> pd.DataFrame:
    """The mean of one trait would only repeat it."""
    rows = table[table.trait != MEAN] if table.trait.nunique() == 2 else table
    return rows.drop(columns="note", errors="ignore")


def _regions(results: Results, drawer: Drawer) -> Iterator[Plot]:
    if (found := results.explanation) is None:
        return
    if found.about["masked"]:
        yield Plot(
            "region-map",
            "cues",
            "The regions",
            "This is the mask of most photos, with their mean landmarks. Each region is large "
            "enough for nearly every face, so on a small face the outline takes in some hair or "
            "background.",
            pd.DataFrame(found.about["mask"]).assign(degrees=lambda t: t.index * 360 / len(t)),
            partial(drawer.region_map, landmarks=found.about["landmarks"]),
        )
    cues, whole = found.explanations, found.scores[found.scores.name == WHOLE]
    cues = cues.loc[
        cues.kind.str.startswith("region"), ["trait", "kind", "name", "value", "low", "high"]
    ]
    yield Plot(
        "regions",
        "cues",
        "The R² of each region alone, and the R² that is lost without it",
        "The model was trained again for each point. The lines are 95% intervals.",
        cues.assign(whole_face=cues.trait.map(whole.set_index("trait").value)),
        drawer.regions,
    )


def _learning_curve(results: Results, drawer: Drawer) -> Iterator[Plot]:
    if len(results.learning_curve):
        yield Plot(
            "learning-curve",
            "learning-curve",
            "R² against the number of people in training",
            "Each point is scored on the study's own test folds, after training on some of each "
            "fold's training people. The last point uses all of them.",
            _without_lone_mean(results.learning_curve),
            drawer.learning_curve,
        )


def _weights(results: Results, drawer: Drawer) -> Iterator[Plot]:
    if results.stored.weights.empty:
        return
    for (model, task, regime), own in results.stored.weights.groupby(ARM, sort=False):
        yield Plot(
            f"weights-{model}-{task}-{regime}",
            "weights",
            f"The weight of each measure: {label(results.study, model, regime)}, {task}",
            f"The change in {'rating' if task == 'regression' else 'log odds'} per standard "
            "deviation of a measure, with its range over the folds. Correlated measures share "
            "their weight, and weights mean little for a trait that is predicted poorly. They show "
            "the raters' associations, stereotypes included, not facts about the people pictured.",
            plot_data.measure_weights(own),
            drawer.weights,
        )


def _training(results: Results, task: str, drawer: Drawer) -> Iterator[Plot]:
    trials, curves = results.trained_trials, plot_data.loss_curves(results.stored.history)
    trials = trials[(trials.task == task) & (results.study.trials > 1)]  # one trial is no search
    yield Plot(
        f"learning-curves-{task}",
        "training",
        f"Loss curves, {task}",
        "Each line is a fold. The validation faces come from its training set, never its test set.",
        curves[curves.task == task],
        drawer.loss_curves,
    )
    yield Plot(
        f"search-history-{task}",
        "training",
        f"Search history, {task}",
        "Each arm and fold has a search of its own. Trial 0 uses the study's own settings.",
        plot_data.search_history(trials),
        drawer.search_history,
    )
    yield Plot(
        f"settings-{task}",
        "training",
        f"Which settings mattered, {task}",
        "The share of variance in the trials' ranks that each setting explains by itself. This is "
        "a rough guide, because the search varies settings together and favours good values.",
        plot_data.settings_that_mattered(trials, results.study.setting_names),
        lambda t: drawer.bars(t.setting + ", best: " + t.best_values, t.share, "share of variance"),
    )


def _cleaning(results: Results, drawer: Drawer) -> Iterator[Plot]:
    def draw(table: pd.DataFrame) -> Sheet:
        counts = table.photos.map("{:,} ".format) + table.status
        names = (table.dataset + ", " + counts + ": " + table.reason).str.removesuffix(": ")
        return drawer.bars(names, table.photos, "photos")

    faces = results.faces[results.faces.reason != NO_PHOTO]
    if (faces.reason == "").all():
        return
    # A photo that was kept despite a flaw counts with all the kept ones, as in the table above.
    kept = faces.status == "kept"
    flawed = faces[kept & (faces.reason != "")].groupby(["dataset", "reason"], sort=False).size()
    caption = "Each photo is listed in faces.csv."
    for dataset, reason, count in flawed.reset_index().to_numpy():
        caption += f" The kept photos of {dataset} include {count:,} with this note: {reason}."
    merged = faces.assign(reason=faces.reason.mask(kept, ""))
    counts = merged.groupby(["dataset", "status", "reason"], sort=False).size()
    title = "What was kept and dropped"
    yield Plot("cleaning", "data", title, caption, counts.reset_index(name="photos"), draw)
