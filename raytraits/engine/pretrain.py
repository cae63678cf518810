"""Runs each distinct pretraining stage once, unless its outcome is stored."""

from collections.abc import Iterable
from contextlib import closing

from raytraits.engine.cache import Cache
from raytraits.engine.compute import Compute
from raytraits.engine.hardware import Hardware
from raytraits.engine.jobs import FitStore, Job, JobFactory
from raytraits.engine.stack import Stacks
from raytraits.engine.stages import PlannedStage
from raytraits.files import digest
from raytraits.learn.fit import Outcome
from raytraits.progress import Progress
from raytraits.study.schema import Study


def group_size(name: str, study: Study, hardware: Hardware, cache: Cache) -> int:
    """Workers per stage. A study keeps its first size, since another would change its keys."""
    workers = study.pretraining.workers if study.chains else 1
    if workers is None and hardware.gpus:
        key = digest("group size", name)
        stored = cache.read("fits", key)
        if stored and stored[0]["workers"] <= hardware.gpus:
            return int(stored[0]["workers"])
        workers = max(1, min(hardware.gpus // study.chains, study.pretraining.batch_size))
        cache.write("fits", key, {"workers": workers}, {})
    # On CPUs a stage gets one worker, so that results do not depend on the number of cores.
    return workers or 1


def pretrain(
    stages: list[PlannedStage],
    stacks: Stacks,
    factory: JobFactory,
    store: FitStore,
    compute: Compute,
    progress: Progress,
) -> dict[str, Outcome]:
    """Outcomes by key. A stage whose parent gave no model has failed."""
    jobs: dict[str, Job] = {stage.job.key: stage.job for stage in stages}
    outcomes = {key: outcome for key in jobs if (outcome := store.outcome(key))}
    if not (waiting := unfinished(jobs.values(), outcomes)):
        return outcomes
    compute.start()
    from raytraits.engine.stage_runner import StageRunner

    for stage in {stage.job.key: stage for stage in stages if stage.job in waiting}.values():
        if checkpoint := store.checkpoint(stage.job.key):
            progress.say(f"Stage {stage.name} goes on after epoch {len(checkpoint.training_loss)}.")
    most_lanes = compute.hardware.workers // factory.workers
    epochs = sum(job.fit.loop_settings.epochs for job in waiting)
    with (
        progress.phase("Pretraining", epochs, "epochs") as phase,
        closing(StageRunner(stacks, factory, store, outcomes, compute, phase)) as runner,
    ):
        while (waiting := unfinished(waiting, outcomes)) or runner.busy:
            taken = {job.key for lane in runner.busy for job in lane}
            idle = [job for job in waiting if job.key not in taken]
            for lane in share_out(idle, most_lanes - len(runner.busy)):
                runner.start(lane)
            runner.poll()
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


def share_out(jobs: list[Job], most: int) -> list[list[Job]]:
    """At most `most` independent lists of about equal cost. A job stays behind its parent."""
    family_of: dict[str | None, list[Job]] = {}
    for job in jobs:
        family_of[job.key] = family_of.get(job.parent, [])
        family_of[job.key].append(job)
    families = [family for key, family in family_of.items() if family[0].key == key]
    lanes: list[list[Job]] = [[] for _ in range(min(most, len(families)))]
    for family in sorted(families, key=_cost, reverse=True) if lanes else ():
        min(lanes, key=_cost).extend(family)
    return lanes


def _cost(jobs: list[Job]) -> int:
    return sum(len(job.fit.training.rows) * job.fit.loop_settings.epochs for job in jobs)
