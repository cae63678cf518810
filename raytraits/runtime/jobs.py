"""Runs one job, and runs closed-form jobs on the driver's own threads.

On a hundred faces, such a fit takes less time than Ray needs to hand it to an actor.
"""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import psutil
from threadpoolctl import threadpool_limits

from raytraits.errors import RaytraitsError
from raytraits.models.base import Shape
from raytraits.models.fit import Model, Outcome
from raytraits.models.readings import Embedding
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


def require_memory(shape: Shape, faces: int, compute: Compute) -> None:
    """Refuse a head that would exhaust this machine, before its photos are embedded."""
    if not (compute.is_local and shape.closed_form and isinstance(shape.reads, Embedding)):
        return
    needed, total = shape.cpu_bytes(faces) / MEMORY_SHARE, psutil.virtual_memory().total
    if needed > total:
        raise ValueError(
            f"on {faces:,} photos this head needs a machine with {needed / 1e9:.1f} GB of memory, "
            f"and this one has {total / 1e9:.1f}. Give it head: neural."
        )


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
    with threadpool_limits(1), ExitStack() as stack:
        stack.callback((pool := ThreadPoolExecutor(threads)).shutdown, cancel_futures=True)
        while True:
            while len(running) <= threads and (job := queue.take(shapes)):
                work = partial(run_job, job, arrays[job.fit.shape.reads].values, parents, None)
                running[pool.submit(_attempt, work)] = job
            if not running:
                return
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                queue.finish(running.pop(done), done.result())


def run_stage_in_driver(job: Job, arrays: InputArrays, parent: Model | None) -> Outcome:
    shape, no_device = job.fit.shape, cast(Any, None)
    faces = arrays[shape.reads].values
    with threadpool_limits(1):
        return _attempt(partial(shape.pretrain, job.fit, faces, parent, no_device, None, None))


def _attempt(work: Callable[[], Outcome]) -> Outcome:
    """A fit that crashes has failed, as it would on an actor, and the study goes on."""
    try:
        return replace(work(), places=DRIVER)
    except RaytraitsError:
        raise
    except Exception as error:
        from raytraits.runtime.attempts import cause_of  # this imports Ray

        return Outcome("failed", cause_of(error).text, places=DRIVER)
