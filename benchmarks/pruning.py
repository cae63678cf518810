"""Compares pruning rules by replaying the validation curves of finished studies.

Run the studies with pruning: false, then:  python benchmarks/pruning.py runs/STUDY ...
A replay keeps each search's trials, although Optuna would have suggested others after pruning.
"""

import math
import statistics
import sys
from functools import partial

import numpy as np

from raytraits.results.stored import load_stored
from raytraits.search.trials import batches, pruning_limits


def median_rule(grace, earlier, epochs):
    curves = [outcome.validation_loss for outcome in earlier]
    return [
        statistics.median(min(curve[:epoch]) for curve in curves)
        if curves and epoch >= grace * epochs
        else math.inf
        for epoch in range(1, epochs)
    ]


def replay(trials, rule, first_alone):
    """Return the share of the epochs that is run, and how much worse the winner's loss is."""
    complete, spent = [], 0
    for numbers in batches(len(trials), first_alone):
        earlier = list(complete)
        for trial in trials[numbers.start : numbers.stop]:
            best = np.minimum.accumulate(trial.outcome.validation_loss)
            limits = zip(best[:-1], rule(earlier, trial.settings["epochs"]), strict=False)
            behind = [epoch for epoch, (own, most) in enumerate(limits, 1) if own > most]
            spent += behind[0] if behind else len(best)
            complete += [trial.outcome] if trial.inner_loss and not behind else []
    least = min(trial.inner_loss for trial in trials if trial.inner_loss)
    planned = sum(trial.settings["epochs"] for trial in trials)
    return spent / planned, min(one.best_loss for one in complete) / least - 1


def compare(rules, folders):
    for folder in folders:
        arms = load_stored(folder).history.values()
        searches = [result.trials for arm in arms for result in arm.results.values()]
        searches = [trials for trials in searches if trials and "epochs" in trials[0].settings]
        print(f"{folder}: {len(searches)} searches")
        for name, rule in rules.items():
            share, regret = np.mean([replay(trials, *rule) for trials in searches], 0)
            print(f"  {name:36}{share:5.0%} of the epochs, loss {regret:+.2%}")


if __name__ == "__main__":
    rules = {f"median after {one:.0%}": (partial(median_rule, one), False) for one in (0.4, 0.1)}
    rules["median after 10%, trial 0 first"] = partial(median_rule, 0.1), True
    compare(rules | {"raytraits": (pruning_limits, True)}, sys.argv[1:])
