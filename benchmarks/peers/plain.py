"""Nested tuning with PyTorch and Optuna in one process, on all cores.

With `same`, it repeats the fits that raytraits ran. With `own`, it searches and prunes by itself.
"""

import random
import sys
from itertools import islice

import numpy as np
import optuna
import torch
from fitting import epochs
from workload import load, score, suggest


def tuned(fold, seed, crops, ratings, same):
    """The fold's test predictions, and how many faces went through a training step."""

    def objective(trial):
        losses = []
        for predict in epochs(suggest(trial, fold["epochs"]), crops, ratings, fold["inner"]):
            losses.append(np.mean((predict(fold["held"]) - ratings[fold["held"]]) ** 2))
            trial.report(losses[-1], len(losses))
            if trial.should_prune():
                raise optuna.TrialPruned
        trial.set_user_attr("best_epoch", int(np.argmin(losses)) + 1)
        return min(losses)

    # Optuna's defaults of 10 and 5 start-up trials would leave TPE and the pruner nearly idle.
    sampler = optuna.samplers.TPESampler(n_startup_trials=2, seed=seed)
    pruner = optuna.pruners.NopPruner() if same else optuna.pruners.MedianPruner(2)
    study = optuna.create_study(sampler=sampler, pruner=pruner)
    for settings in fold["trials"] if same else fold["trials"][:1]:
        study.enqueue_trial(settings)
    study.optimize(objective, len(fold["trials"]))
    best = study.best_params, study.best_trial.user_attrs["best_epoch"]
    settings, last = fold["winner"] if same else best
    refit = epochs(
        settings | {"epochs": fold["epochs"]}, crops, ratings, fold["inner"] + fold["held"]
    )
    *_, predict = islice(refit, last)
    epochs_run = sum(len(trial.intermediate_values) for trial in study.trials)
    return predict(fold["test"]), (epochs_run + last) * len(fold["inner"]) + last * len(
        fold["held"]
    )


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    crops, ratings, folds = load(sys.argv[1])
    predictions, passes = np.zeros_like(ratings), 0
    random.seed(0)
    torch.manual_seed(0)
    for seed, fold in enumerate(folds):
        predictions[fold["test"]], own = tuned(fold, seed, crops, ratings, sys.argv[2] == "same")
        passes += own
    print(score(ratings, predictions), passes)
