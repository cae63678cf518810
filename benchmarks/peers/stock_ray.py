"""The fits that raytraits ran, as Ray's guide has it: Tune starts a TorchTrainer for each."""

import os
import sys
import tempfile
import uuid
from contextlib import nullcontext
from functools import partial
from itertools import islice
from unittest.mock import patch

import numpy as np
from workload import load, score, suggest

from raytraits.runtime.session import environment, local_ray

CORES = len(os.sched_getaffinity(0))


def train_loop(config):
    import torch
    from fitting import epochs

    torch.set_num_threads(1)
    crops, ratings, _ = load(config["folder"])
    losses, judged = [], config["judged"]
    for predict in islice(epochs(config, crops, ratings, config["rows"]), config["last"]):
        if config["is_trial"]:
            losses.append(np.mean((predict(judged) - ratings[judged]) ** 2))
    return float(min(losses)) if losses else predict(judged).tolist()


def fit(config):
    from ray import train
    from ray.train.torch import TorchTrainer

    config = config.get("refit", config)
    run = train.RunConfig(name=uuid.uuid4().hex, storage_path=config["storage"])
    scaling = train.ScalingConfig(num_workers=1)
    trainer = TorchTrainer(
        train_loop, train_loop_config=config, scaling_config=scaling, run_config=run
    )
    return {"answer": trainer.fit().return_value}


def run(space, storage, **options):
    from ray import tune

    # A trial only waits for its Train worker. Holding a core too would deadlock.
    trainable = tune.with_resources(fit, {"memory": 1})
    config = tune.TuneConfig(max_concurrent_trials=CORES, reuse_actors=True, **options)
    named = tune.RunConfig(name=uuid.uuid4().hex, storage_path=storage, verbose=0)
    results = tune.Tuner(trainable, param_space=space, tune_config=config, run_config=named).fit()
    assert not results.errors, results.errors[0]
    return results


def search_space(fixed, trial):
    suggest(trial, fixed["epochs"])
    return fixed


def main(folder, storage):
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    _, ratings, folds = load(folder)
    common, refits = {"folder": folder, "storage": storage, "epochs": folds[0]["epochs"]}, []
    for fold in folds:
        trial = {"is_trial": True, "rows": fold["inner"], "judged": fold["held"], "last": None}
        space = partial(search_space, common | trial)
        searcher = OptunaSearch(space, "answer", "min", points_to_evaluate=fold["trials"])
        run({}, storage, search_alg=searcher, num_samples=len(fold["trials"]))
        settings, last = fold["winner"]
        rows = {"rows": fold["inner"] + fold["held"], "judged": fold["test"]}
        refits.append(common | settings | rows | {"is_trial": False, "last": last})
    predictions = np.zeros_like(ratings)
    for result in run({"refit": tune.grid_search(refits)}, storage):
        predictions[result.config["refit"]["judged"]] = result.metrics["answer"]
    return ratings, predictions


if __name__ == "__main__":
    # Started as raytraits starts it, which keeps Ray off the network. But Ray's own trainer
    # is much slower without the services that raytraits leaves out, so they run.
    with (
        patch("raytraits.runtime.compat.no_idle_services", nullcontext),
        environment({"PYTHONPATH": sys.path[0]}),
        local_ray(CORES, 0),
        tempfile.TemporaryDirectory() as scratch,
    ):
        scored = main(sys.argv[1], scratch)
    print(score(*scored))
