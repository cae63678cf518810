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
    fewer, most, gain = last_step(results) or (0, 0, 0)
    sentences = [
        f"With {fewer:,} people in training, {subject} reaches {metric} of "
        f"{curves[best][fewer]:z.2f}, and with all {most:,} it reaches {curves[best][most]:z.2f}."
    ]
    if round(gain, 2) <= 0:
        sentences.append("So the later faces added nothing.")
    for arm in (arm for arm in curves if arm in borrows):
        if alone := {k: v for k, v in curves.items() if k[0] == arm[0] and k not in borrows}:
            plain = _best(alone)
            names = label(study, *arm), label(study, *plain)
            sentences.append(_against(curves[arm], curves[plain], *names))
    return " ".join([*sentences, "The curve does not tell what a larger study would reach."])


def last_step(results: Results) -> tuple[int, int, float] | None:
    """Return the size nearest to half, the full size, and the best arm's gain between them."""
    if not (curves := _curves(results)):
        return None
    curve = curves[_best(curves)]
    *smaller, most = curve.index
    half = min(smaller, key=lambda people: abs(people - most / 2))
    return half, most, curve[most] - curve[half]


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
    score = f"the {goal:z.2f} that {other} reaches with all {most:,}"
    # A size counts only if every larger one does as well, so that one lucky point cannot.
    enough = borrowing.index[borrowing[::-1].cummin()[::-1] >= goal]
    if enough.empty:
        return f"The arm {name} does not match {score}."
    if enough[0] == most:
        return f"The arm {name} matches {score}, but at none of the smaller sizes that were tried."
    return (
        f"With {enough[0]:,} people, the arm {name} already reaches {borrowing[enough[0]]:z.2f}, "
        f"which matches {score}."
    )
