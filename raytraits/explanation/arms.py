"""Decides which arm is explained, and which trained arms make its predictions in each fold."""

from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.models.fit import WEIGHT_OF
from raytraits.results.answer import label, leading_arm
from raytraits.results.stored import Stored
from raytraits.results.summary import Results
from raytraits.statistics.folds import FoldId
from raytraits.statistics.scores import ARM
from raytraits.study.schema import FLOOR, SELECTED, Arm

Shares = dict[FoldId, dict[Arm, float]]


def choose(results: Results, name: str | None) -> Arm:
    """By default, the arm that the report's answer is about. Its task is preferred too."""
    task, study = results.main_task, results.study
    if (leading := leading_arm(results.scores, task)) is None:
        raise RaytraitsError("No arm of this study finished, so there is nothing to explain.")
    scored = results.scores[results.scores.regime != FLOOR][ARM].drop_duplicates()
    arms = {str(arm): arm for row in scored.to_numpy() for arm in [Arm(*row)]}
    fitting = [
        arm
        for full, arm in arms.items()
        if name in (full, arm.model, arm.regime, label(study, arm.model, arm.regime))
        or (name is None and (arm.model, arm.regime) == leading)
    ]
    fitting = [arm for arm in fitting if arm.task == task] or fitting
    if not fitting:
        raise RaytraitsError(f"There is no arm {name!r}; {nearest_hint(name, arms)}.")
    if len(fitting) > 1:
        names = ", ".join(map(str, fitting))
        raise RaytraitsError(f"{name} matches several arms, so name one with --arm: {names}.")
    return fitting[0]


def shares_of(stored: Stored, arm: Arm) -> Shares:
    """Return each fold's weight of each trained arm. Its training faces decided those."""
    if arm.model == SELECTED:
        picks = stored.trials[(stored.trials.task == arm.task) & stored.trials.selected]
        rows = picks[["repeat", "fold", *ARM]].to_numpy()
        chosen = {FoldId(repeat, number): Arm(*own) for repeat, number, *own in rows}
    else:
        chosen = dict.fromkeys(stored.history[arm].results, arm)
    shares: Shares = {}
    for fold, own in sorted(chosen.items()):
        shares[fold] = {own: 1.0}
        if members := stored.study.members(own):
            weights = stored.history[own].results[fold].trials[0].settings
            shares[fold] = {one: w for one in members if (w := weights.get(f"{WEIGHT_OF}{one}"))}
    return shares
