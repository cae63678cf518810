"""Scores predictions against another set's ratings, and shows the result in a terminal."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from raytraits.data.text import loose_id
from raytraits.data.units import Scales
from raytraits.inference.predictor import PERCEIVED, Predictor
from raytraits.results.text_table import cell
from raytraits.statistics.intervals import resample_people, with_interval
from raytraits.statistics.metrics import METRICS, mean

RATED_AS = "rated_"
CORRELATIONS = ("pearson", "spearman")
ONLY_CORRELATIONS = (
    "\nThis tells whether the faces are ranked alike, not whether the numbers are right. For R² "
    "and errors, a trait needs the same name in both studies, a scale in both or in neither, and a "
    "model that predicts ratings."
)
WITHHELD = (
    "These photos get no intervals, because as a whole they look unlike the training photos. "
    "interval_coverage is the share of ratings that intervals of the usual width would have held."
)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's predictions and scores on another data set, as `evaluate` returns them."""

    folder: Path
    arm: str
    predictions: pd.DataFrame  # a row per photo; `left_out` says why one was not scored
    scores: pd.DataFrame
    notice: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        used = self.predictions[self.predictions.left_out == ""]
        people = used.person.map(loose_id).nunique()
        yield Text(f"{self.arm} on {len(used):,} photos of {people:,} people")
        for reason, count in self.predictions.left_out.value_counts().drop("").items():
            yield Text(f"  {count:,} left out: {reason}")
        yield Text(f"  {used.unlike_training.sum():,} of those scored are unlike the training set")
        yield Text("\nPearson's r, with 95% intervals", style="bold")
        yield _table(self.scores[self.scores.metric == "pearson"], "predicted", "rated", "rated ")
        if len(same := self.scores[~self.scores.metric.isin(CORRELATIONS)]):
            yield Text(
                "\nErrors on the model's scale, which also reflect how these raters use theirs",
                "bold",
            )
            yield _table(same, "metric", "rated", "")
            ends = used[[f"{PERCEIVED}{trait}_low" for trait in same.predicted.unique()]]
            coverage = same.value[same.metric == "interval_coverage"]
            if ends.isna().to_numpy().all() and coverage.notna().any():
                yield Text(WITHHELD)
        else:
            yield Text(ONLY_CORRELATIONS)
        yield Text(self.notice)


def on_models_scale(labels: pd.DataFrame, rated: Scales, predictor: Predictor) -> pd.DataFrame:
    """Map the ratings of each trait that the model predicts too, from their scale to its own."""
    shared = (t for t in rated if _are_comparable(t, rated, predictor) and rated[t].bounded)
    return labels.assign(**{t: predictor.scales[t].own(rated[t].common(labels[t])) for t in shared})


def _are_comparable(trait: str, rated: Scales, predictor: Predictor) -> bool:
    own = predictor.scales.get(trait) if predictor.entry.task == "regression" else None
    return own is not None and own.bounded == rated[trait].bounded


def cross_scores(used: pd.DataFrame, predictor: Predictor, rated: Scales) -> pd.DataFrame:
    """Correlate every predicted trait with every rated one. Equal traits also get errors."""
    person, counts = resample_people(used.group)
    rows = []
    for predicted, trait in product(predictor.traits, rated):
        if not (known := used[RATED_AS + trait].notna().to_numpy()).any():
            continue
        faces, weights, column = used[known], counts[:, person[known]], PERCEIVED + predicted
        truth, guess = faces[RATED_AS + trait].to_numpy(), faces[column].to_numpy()
        same = predicted == trait and _are_comparable(trait, rated, predictor)
        metrics = METRICS["regression"] if same else CORRELATIONS
        with np.errstate(invalid="ignore", divide="ignore"):
            values = {name: METRICS["regression"][name](truth, guess, weights) for name in metrics}
            if same:
                low, high = predictor.interval(predicted, guess)  # even where `rate` gives none
                covered = np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high))
                values["offset"] = mean(guess - truth, weights)
                values["interval_coverage"] = mean(covered, weights)
        rows += [(predicted, trait, m, *with_interval(v), len(faces)) for m, v in values.items()]
    columns = ["predicted", "rated", "metric", "value", "low", "high", "faces"]
    return pd.DataFrame(rows, columns=columns)


def _table(scores: pd.DataFrame, down: str, across: str, prefix: str) -> Table:
    cells = {(row[down], row[across]): cell(row, "z.2f") for row in scores.to_dict("records")}
    table, columns = Table(down, box=box.SIMPLE_HEAD, show_edge=False), scores[across].unique()
    for column in columns:
        table.add_column(Text(prefix + column), justify="right", overflow="fold")
    for row in scores[down].unique():
        table.add_row(Text(row), *(Text(cells.get((row, column), "")) for column in columns))
    return table
