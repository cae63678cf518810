"""Says what an explanation will cost, before it starts."""

import math
from functools import partial

import torch

from raytraits.explanation.plan import Plan
from raytraits.explanation.stages import sources_read
from raytraits.models.readings import Embedding
from raytraits.results.answer import counted
from raytraits.runtime.compute import Compute
from raytraits.search import estimate

REST_SECONDS = 20  # for closed-form fits, the scores and the report


def describe_cost(plan: Plan, compute: Compute) -> str:
    unread, versions = _unread(plan), len(plan.versions)
    what = "versions" if plan.masks else "sets of the measures"
    words = f"Explaining takes {versions} {what} of {counted(len(plan.photos), 'photo')}"
    words += f" and up to {counted(versions * len(plan.fits), 'fit')}"
    if unread:
        words += f", and {counted(sum(unread.values()), 'picture')} must first be embedded"
    if compute.hardware.gpus or not compute.is_local:
        return f"{words}."
    minutes = math.ceil(_seconds(plan, unread, compute.hardware.cpus) / 60)
    return (
        f"{words}. That is about {counted(minutes, 'minute')} on {compute.hardware}, or less if "
        "the fits are in the cache. After an interruption, the same command goes on."
    )


def _unread(plan: Plan) -> dict[Embedding, int]:
    wanted = {
        reading: [photo for name in names for photo in plan.data.sets[name].kept.photo]
        for reading, names in sources_read(plan).items()
    }
    if plan.lender:
        wanted[plan.shapes[plan.lender[0].model].reads] += list(plan.data.target.kept.photo)
    for reading in {own.shape.reads for own in plan.refitted.values()}:
        if isinstance(reading, Embedding):
            wanted[reading] = wanted.get(reading, []) + [photo for _, photo in plan.masked]
    return {
        reading: count
        for reading, photos in wanted.items()
        if isinstance(reading, Embedding)
        and (count := plan.data.store.count_unread(reading, photos))
    }


def _seconds(plan: Plan, unread: dict[Embedding, int], cores: int) -> float:
    fixed = estimate.START_SECONDS + estimate.ENCODER_START_SECONDS * len(unread) + REST_SECONDS
    work = sum(n * estimate.timed(partial(estimate.noise_for, one, 1)) for one, n in unread.items())
    trained = [(arm, fit) for arm, _, fit in plan.fits if not fit.shape.closed_form]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # a fit has one thread
    try:
        with torch.random.fork_rng(devices=[]):
            per_face = {arm: estimate.seconds_per_face(fit) for arm, fit in dict(trained).items()}
    finally:
        torch.set_num_threads(threads)
    for arm, fit in trained:
        epochs = fit.stop_after or fit.settings.epochs
        work += len(plan.versions) * per_face[arm] * epochs * len(fit.training.rows)
    return fixed + estimate.SECONDS_PER_FIT * len(plan.versions) * len(trained) + work / cores
