"""Are the scores at chance where there is nothing to learn, and unbiased where there is?

The ridge solver of `landmarks` is trained on simulated measures in a study's own folds. Each row
gives a metric's mean, its true value, and how often the interval covers that. Without skill the
true value is chance, and otherwise it is the models' score on 2,000 further faces.
Example:  python benchmarks/chance.py 200
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from raytraits.data.units import Scales
from raytraits.models.families import RidgeShape
from raytraits.models.fit import FoldResult, Outcome
from raytraits.models.readings import Measures
from raytraits.models.training import ridge
from raytraits.search.cells import plan_cell, plan_folds
from raytraits.search.collector import Collector
from raytraits.search.trials import refit_of
from raytraits.statistics.metrics import METRICS
from raytraits.statistics.scores import score
from raytraits.study.schema import Study

MEASURES, FURTHER = 30, 2000
TIED = np.repeat([3.0, 4, 5, 6], [20, 79, 81, 20])
CHANCE = {"pearson": 0, "spearman": 0, "accuracy": 0.5, "balanced_accuracy": 0.5, "auc": 0.5}


@dataclass(frozen=True)
class World:
    task: str
    skill: float = 0  # the share of the ratings' variance that the measures explain
    folds: int = 5
    tied: bool = False  # 200 shuffled whole ratings, and not 100 that all differ


WORLDS = [
    World("classification", tied=True),
    *(World(task, skill, folds) for folds in (5, 25) for skill in (0, 0.5) for task in METRICS),
]


def simulate(world: World, seed: int) -> tuple[pd.DataFrame, dict[str, float]]:
    """The out-of-fold predictions, and each metric's true value."""
    rng, count = np.random.default_rng(seed), len(TIED) if world.tied else 100
    measures = rng.normal(size=(count + FURTHER, MEASURES)).astype(np.float32)
    signal = measures.sum(1) * (world.skill / MEASURES) ** 0.5
    ratings = (4 + signal + rng.normal(size=len(signal)) * (1 - world.skill) ** 0.5)[:, None]
    known = rng.permutation(TIED)[:, None] if world.tied else ratings[:count]
    people, further = np.arange(count).astype(str), np.arange(count, len(measures))
    data = {"drawn": {"people": count}, "scale": [1, 7], "traits": ["dominance"]}
    study = Study.model_validate(
        {"target": "faces", "datasets": {"faces": data}, "models": ["landmarks"]}
        | {"tasks": [world.task], "folds": world.folds, "seed": seed}
    )
    arm, folds, truths = study.arms[0], plan_folds(study, people, known), []
    collector = Collector(
        study, pd.DataFrame({"image": people, "person": people}), people, known, folds, Scales()
    )
    for fold in folds:
        cell = plan_cell(study, arm, fold, people, known, None)
        model = ridge.fit_head(refit_of(study, cell, RidgeShape(Measures())), measures, None).model
        guesses = ridge.predict(model, measures, np.arange(len(measures))).astype(float)
        tested = Outcome("complete", predictions=guesses[fold.test])
        collector.add(cell, FoldResult([], None, tested))
        if world.skill:
            faces = fold.labels(arm.task, ratings[further])[:, 0], guesses[further, 0]
            metrics = METRICS[arm.task].items()
            truths.append({name: one(*faces, np.ones((1, FURTHER)))[0] for name, one in metrics})
    return collector.predictions(), pd.DataFrame(truths).mean().to_dict() or CHANCE


def scored(world: World, runs: int) -> pd.DataFrame:
    """The model's scores in every run, each with its true value."""
    tables = []
    for seed in range(runs):
        predictions, truths = simulate(world, seed)
        scores = score(predictions[predictions.regime != "floor"]).query("trait == 'mean'")
        tables.append(scores.assign(truth=scores.metric.map(truths)).dropna(subset="truth"))
    return pd.concat(tables)


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    # A score that no resample moves has no interval, as the AUC of a model that guesses one class.
    covered = scores.truth.between(scores.low, scores.high).astype(float).mask(scores.low.isna())
    return scores.assign(covered=covered).groupby("metric")[["value", "truth", "covered"]].mean()


if __name__ == "__main__":
    torch.set_num_threads(1)
    for world in WORLDS:
        print(world, summary(scored(world, int(sys.argv[1]))).round(3), sep="\n", flush=True)
