"""Says what the learning curve shows. Only sizes that were measured are ever named."""

from typing import Any

import pandas as pd

from raytraits.results.answer import label
from raytraits.results.summary import Results
from raytraits.statistics.scores import MEAN


def about_curve(results: Results) -> str:
    study, curves = results.study, _curves(results)
    if not curves:
        return ""
    borrows = {(arm.model, arm.regime) for arm in study.trained_arms if study.stages(arm)}
    best, metric = _best(curves), "mean R²" if len(study.traits) > 1 else "R²"
    subject = f"the arm {label(study, *best)}" if len(curves) > 1 else "the model"
    *smaller, most = curves[best].index
    fewer = min(smaller, key=lambda people: abs(people - most / 2))
    sentences = [
        f"With {fewer:,} people in training, {subject} reaches {metric} of "
        f"{curves[best][fewer]:z.2f}, and with all {most:,} it reaches {curves[best][most]:z.2f}."
    ]
    for arm in (arm for arm in curves if arm in borrows):
        if alone := {k: v for k, v in curves.items() if k[0] == arm[0] and k not in borrows}:
            plain = _best(alone)
            names = label(study, *arm), label(study, *plain)
            sentences.append(_against(curves[arm], curves[plain], *names))
    return " ".join([*sentences, "The curve does not tell what a larger study would reach."])


def _curves(results: Results) -> dict[Any, pd.Series]:
    """Return the mean R² by number of people, for each arm that was scored at several sizes."""
    if (table := results.learning_curve).empty:
        return {}
    means = table[table.trait == MEAN].dropna(subset="r2").sort_values("people", kind="stable")
    arms = means.astype({"people": int}).groupby(["model", "regime"], sort=False)
    return {arm: rows.set_index("people").r2 for arm, rows in arms if len(rows) > 1}


def _best(curves: dict[Any, pd.Series]) -> Any:
    return max(curves, key=lambda arm: curves[arm].iloc[-1])


def _against(borrowing: pd.Series, plain: pd.Series, name: str, other: str) -> str:
    goal, most = plain.iloc[-1], plain.index[-1]
    # A size counts only if every larger one does as well, so that one lucky point cannot.
    enough = borrowing.index[borrowing[::-1].cummin()[::-1] >= goal]
    people = enough[0] if len(enough) else most
    return (
        f"The arm {name} scores {borrowing[people]:z.2f} with {people:,} people, against "
        f"{goal:z.2f} for {other} with all {most:,}."
    )
