"""Runs one job, and runs small closed-form jobs on the driver's own threads.

Such a fit takes a few hundredths of a second, which is less than Ray needs to hand it to an actor.
"""

import time
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from raytraits.models.base import Shape
from raytraits.models.fit import Model, Outcome
from raytraits.store.arrays import InputArrays
from raytraits.store.fits import Job

if TYPE_CHECKING:
    from raytraits.search.queue import JobQueue

MOST_FACES_IN_DRIVER = 2000  # more would take seconds and gigabytes a fit
MOST_THREADS = 4  # more would wait for Python
DRIVER = ("driver cpu",)


def run_job(job: Job, faces: Any, parents: dict[str, Model], device: Any) -> Outcome:
    started, shape = time.monotonic(), job.fit.shape
    outcome = shape.fit(job.fit, faces, parents[job.parent] if job.parent else None, device)
    if outcome.model is not None and job.predicts is not None:
        predictions = shape.predict(outcome.model, faces, job.predicts, device)
        outcome = replace(outcome, predictions=predictions)
    model = outcome.model if job.keeps_model else None
    return replace(outcome, model=model, seconds=time.monotonic() - started)


def run_in_driver(
    queue: "JobQueue", arrays: InputArrays, parents: dict[str, Model], cores: int
) -> None:
    """Run the queue's small closed-form jobs until none is left."""
    shapes: Collection[Shape] = [
        shape
        for shape in queue.queued_shapes
        if shape.closed_form and len(arrays[shape.reads].values) <= MOST_FACES_IN_DRIVER
    ]
    running: dict[Future[Outcome], Job] = {}
    threads = min(cores, MOST_THREADS)
    # One thread per fit: the numbers then do not depend on how many cores there are.
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        while True:
            while len(running) <= threads and (job := queue.take(shapes)):
                faces = arrays[job.fit.shape.reads].values
                running[pool.submit(run_job, job, faces, parents, None)] = job
            if not running:
                return
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                queue.finish(running.pop(done), replace(done.result(), places=DRIVER))


def run_stage_in_driver(job: Job, arrays: InputArrays, parent: Model | None) -> Outcome:
    shape, no_device = job.fit.shape, None
    with threadpool_limits(1):
        outcome = shape.pretrain(job.fit, arrays[shape.reads].values, parent, no_device, None, None)  # type: ignore[arg-type]
    return replace(outcome, places=DRIVER)
