"""Runs one job, and runs closed-form jobs on the driver's own threads.

On a hundred faces, such a fit takes less time than Ray needs to hand it to an actor.
"""

import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import psutil
from threadpoolctl import threadpool_limits

from raytraits.models.fit import Model, Outcome
from raytraits.runtime.compute import Compute
from raytraits.store.arrays import InputArrays
from raytraits.store.fits import Job

if TYPE_CHECKING:
    from raytraits.search.queue import JobQueue

MOST_FACES_IN_DRIVER = 2000
MOST_THREADS = 4  # more would wait for Python
MEMORY_SHARE = 0.5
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
    queue: "JobQueue", arrays: InputArrays, parents: dict[str, Model], compute: Compute
) -> None:
    """Run the queue's closed-form jobs, unless they are large and a cluster can share them."""
    shapes = {
        shape: shape.cpu_bytes(count)
        for shape in queue.queued_shapes
        for count in [len(arrays[shape.reads].values)]
        if shape.closed_form and (compute.is_local or count <= MOST_FACES_IN_DRIVER)
    }
    room = int(MEMORY_SHARE * psutil.virtual_memory().total / max(shapes.values(), default=1))
    threads = max(1, min(compute.hardware.cpus, MOST_THREADS, room))
    running: dict[Future[Outcome], Job] = {}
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
