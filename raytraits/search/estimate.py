"""Estimates how long a study takes, by timing a little of each model's work on random inputs."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from raytraits.models.fit import Examples, Fit, Inputs
from raytraits.models.readings import Crops, Embedding, Measures, Reading
from raytraits.models.training.batches import CPU
from raytraits.models.training.embedding import embed
from raytraits.models.training.gaussian_process import BORROWED
from raytraits.search.cells import Cell
from raytraits.search.plan import Plan
from raytraits.search.trials import BATCH

TIMED_SECONDS = 1.0
VALIDATION_COST = 1 / 3  # relative to training, since it has no backward pass
START_SECONDS, TRAIN_START_SECONDS, ENCODER_START_SECONDS, SECONDS_PER_FIT = 8, 10, 4, 0.04
# This share of the training remains if pruning, early stopping and frozen layers save the most.
LEAST_SHARE = 0.3


def estimate(plan: Plan, cores: int) -> tuple[float, float]:
    """Return the least and the most seconds on these cores, if no fit is cached."""
    study, cells = plan.study, plan.trained_cells
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # a fit has one thread
    try:
        with torch.random.fork_rng(devices=[]):
            examples = {cell.arm.model: plan.first_job(cell).fit for cell in cells}
            per_face = {model: seconds_per_face(fit) for model, fit in examples.items()}
            embedding = _embedding_seconds(plan, cores)
    finally:
        torch.set_num_threads(threads)
    chains = [
        {stage.job.key: per_face[arm.model] * _passes(stage.job.fit) for stage in chain}
        for arm, chain in plan.chains.items()
    ]
    stages = {key: cost for chain in chains for key, cost in chain.items()}
    longest = max(sum(chain.values()) for chain in chains)
    pretraining = max(longest / (study.pretraining.workers or 1), sum(stages.values()) / cores)
    tuning = sum(per_face[cell.arm.model] * _cell_passes(plan, cell) for cell in cells)
    fixed = START_SECONDS + (TRAIN_START_SECONDS if study.chains else 0) + embedding
    fixed += SECONDS_PER_FIT * len(cells) * (study.trials + 1)
    work = pretraining + tuning / min(cores, BATCH * len(cells))
    return fixed + LEAST_SHARE * work, fixed + work


def _cell_passes(plan: Plan, cell: Cell) -> float:
    study, stated = plan.study, plan.study.settings(cell.arm)
    epochs: float = stated.epochs
    if study.trials > 1 and (span := study.searched(cell.arm).get("epochs")):
        epochs = float(np.mean(np.array(span.choices or (span.low, span.high), float)))
    if cell.leaves_people_out:
        fits = [cell.tried_on] * study.trials + [cell.training] * (2 if cell.sample else 1)
        fits += cell.fewer.values()
        seen, power = len(cell.training.rows), plan.shapes[cell.arm.model].cost_exponent
        decompositions = len(BORROWED) if cell.parent else 1
        return decompositions * seen * math.fsum((len(one.rows) / seen) ** power for one in fits)
    trial = len(cell.inner_training.rows) + VALIDATION_COST * len(cell.inner_validation.rows)
    return epochs * (study.trials * trial + len(cell.training.rows))


def _passes(fit: Fit) -> float:
    held = len(fit.validation.rows) if fit.validation else 0
    return fit.settings.epochs * (len(fit.training.rows) + VALIDATION_COST * held)


def _embedding_seconds(plan: Plan, cores: int) -> float:
    used: dict[Embedding, set[str]] = {}
    for arm in plan.study.trained_arms:
        if isinstance(reading := plan.shapes[arm.model].reads, Embedding):
            used.setdefault(reading, set()).update(plan.study.trained_on(arm))
    seconds = 0.0
    for reading, names in used.items():
        photos = [photo for name in names for photo in plan.data.sets[name].kept.photo]
        if count := plan.data.store.count_unread(reading, photos):
            seconds += ENCODER_START_SECONDS + count * timed(partial(noise_for, reading, 1)) / cores
    return seconds


def seconds_per_face(fit: Fit) -> float:
    faces = len(fit.training.rows)
    count = min(faces, fit.shape.timed_faces)
    labels = np.random.default_rng(0).random((count, len(fit.outputs)), np.float32)
    noise = Examples(np.arange(count), labels)
    small = replace(fit, task="regression", training=noise, validation=None)
    seconds = timed(fit.shape.one_pass(small, noise_for(fit.shape.reads, count), CPU))
    return float(seconds * (faces / count) ** fit.shape.cost_exponent / faces)


def noise_for(reading: Reading, count: int) -> Inputs:
    rng = np.random.default_rng(0)
    match reading:
        case Crops(size):
            return rng.integers(0, 256, (count, size, size, 3), np.uint8)
        case Measures():
            return rng.random((count, Measures.count), np.float32)
        case Embedding(encoder, crops):
            (one,) = embed(reading, [noise_for(Crops(encoder.image_size), len(crops))])
            return rng.random((count, *one.shape), np.float32)


def timed(work: Callable[[], object]) -> float:
    work()
    started, rounds = time.perf_counter(), 0
    while time.perf_counter() - started < TIMED_SECONDS:
        work()
        rounds += 1
    return (time.perf_counter() - started) / rounds
