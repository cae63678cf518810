"""Estimates a study's time from a few training steps on noise."""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch

from raytraits.engine.cells import Cell
from raytraits.engine.stages import Stage
from raytraits.learn.fit import Examples, Fit
from raytraits.learn.learner import Learner
from raytraits.learn.loop import CPU
from raytraits.study.schema import Study

TIMED_FACES, TIMED_SECONDS = 100, 1.0
VALIDATION_COST = 1 / 3  # no backward pass
START_SECONDS, TRAIN_START_SECONDS, SECONDS_PER_FIT = 30, 20, 0.1
# What is left when pruning, early stopping and frozen layers all do well.
LEAST_SHARE = 0.45


@dataclass(frozen=True)
class Estimate:
    cores: int
    least_seconds: float
    most_seconds: float


def estimate(study: Study, cells: list[Cell], chains: list[list[Stage]], cores: int) -> Estimate:
    """For fits on CPU cores, none of them cached."""
    each = _seconds_per_face(study)
    costs = {stage.job.key: _passes(stage.job.fit) for chain in chains for stage in chain}
    longest = max(sum(costs[stage.job.key] for stage in chain) for chain in chains)
    pretraining = max(longest / (study.pretraining.workers or 1), sum(costs.values()) / cores)
    tuning = 0.0
    for cell in cells:
        trial = len(cell.inner_training.rows) + VALIDATION_COST * len(cell.inner_validation.rows)
        tuning += _epochs(study, cell) * (study.trials * trial + len(cell.training.rows))
    fits = len(cells) * (study.trials + 1)
    overhead = START_SECONDS + TRAIN_START_SECONDS * bool(costs) + SECONDS_PER_FIT * fits
    work = each * (pretraining + tuning / min(cores, 2 * len(cells)))
    return Estimate(cores, overhead + LEAST_SHARE * work, overhead + work)


def _epochs(study: Study, cell: Cell) -> float:
    span = study.space.get("epochs") if study.trials > 1 else None
    if span is None:
        return study.settings(cell.arm).epochs
    return float(np.mean(np.array(span.choices or (span.low, span.high), float)))


def _passes(fit: Fit) -> float:
    held = len(fit.validation.rows) if fit.validation else 0
    return fit.settings.epochs * (len(fit.training.rows) + VALIDATION_COST * held)


def _seconds_per_face(study: Study) -> float:
    side, rng = study.cnn.image_size, np.random.default_rng(0)
    noise = rng.integers(0, 256, (TIMED_FACES, side, side, 3), np.uint8)
    examples = Examples(np.arange(TIMED_FACES), rng.random((TIMED_FACES, 1), np.float32))
    settings = replace(study.training, learning_rate=1e-4)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as a fit has
    try:
        with torch.random.fork_rng(devices=[]):
            learner = Learner(
                Fit(study.cnn, "regression", ("",), settings, 0, examples), noise, None, CPU
            )
            learner.train_epoch(0)
            started, epochs = time.perf_counter(), 0
            while time.perf_counter() - started < TIMED_SECONDS:
                learner.train_epoch(0)
                epochs += 1
            return (time.perf_counter() - started) / (epochs * TIMED_FACES)
    finally:
        torch.set_num_threads(threads)
