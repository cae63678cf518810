"""Runs each distinct pretraining stage once, unless its outcome is stored."""

from collections.abc import Iterable

from raytraits.engine.compute import Compute, Hardware
from raytraits.engine.jobs import Context, FitStore, Job
from raytraits.engine.stages import Stage
from raytraits.errors import RaytraitsError
from raytraits.learn.fit import Images, Outcome
from raytraits.progress import Progress


def group_size(asked: int | None, hardware: Hardware) -> int:
    """One worker per GPU. On CPUs just one, so that results do not depend on the core count."""
    available = hardware.gpus or hardware.cpus
    if asked is not None and asked > available:
        raise RaytraitsError(
            f"pretraining.workers: {asked} is more than {hardware} can hold; "
            f"the nearest valid value is {available}."
        )
    return asked or hardware.gpus or 1


def pretrain(
    stages: Iterable[Stage],
    images: Images,
    context: Context,
    store: FitStore,
    compute: Compute,
    progress: Progress,
) -> dict[str, Outcome]:
    """Outcomes by key. A stage whose parent gave no model has failed."""
    jobs: dict[str, Job] = {stage.job.key: stage.job for stage in stages}
    outcomes = {key: outcome for key in jobs if (outcome := store.outcome(key))}
    if waiting := unfinished(jobs.values(), outcomes):
        compute.start()
        from raytraits.engine.stage_runner import StageRunner

        epochs = sum(job.fit.settings.epochs for job in waiting)
        with progress.phase("Pretraining", epochs, "epochs") as phase:
            runner = StageRunner(images, context, store, outcomes, phase)
            while waiting := unfinished(waiting, outcomes):
                runner.run(waiting)
    return outcomes


def unfinished(jobs: Iterable[Job], outcomes: dict[str, Outcome]) -> list[Job]:
    """The jobs still to run, parents first. Marks as failed those that can no longer run."""
    waiting = []
    for job in jobs:
        parent = outcomes.get(job.parent or "")
        if parent is not None and parent.model is None:
            outcomes.setdefault(job.key, Outcome("failed", "an earlier stage gave no model"))
        if job.key not in outcomes:
            waiting.append(job)
    return waiting
