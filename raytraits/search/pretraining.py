"""Turns a study's regimes into distinct pretraining stages, and runs each of them once."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raytraits.files import digest
from raytraits.models.base import Shape
from raytraits.models.fit import Examples, Fit, Outcome, Rows
from raytraits.models.settings import AnySettings, Task
from raytraits.prepare.study_data import Prepared
from raytraits.runtime.compute import Compute
from raytraits.runtime.hardware import Hardware
from raytraits.runtime.jobs import run_stage_in_driver
from raytraits.statistics.folds import hold_out
from raytraits.store.arrays import InputArray, InputArrays
from raytraits.store.cache import Cache
from raytraits.store.fits import FitStore, Job, JobFactory
from raytraits.study.regime import StageSettings
from raytraits.study.schema import Arm, Study


@dataclass(frozen=True)
class PlannedStage:
    name: str
    job: Job


Chains = dict[Arm, list[PlannedStage]]


def plan_stages(
    study: Study, shapes: dict[str, Shape], data: Prepared, arrays: InputArrays, jobs: JobFactory
) -> Chains:
    """List each arm's stages in order. Regimes that begin alike share those stages' keys."""
    chains: Chains = {}
    for arm in study.arms:
        chain = chains[arm] = []
        for stage in study.stages(arm):
            parent, shape = chain[-1].job if chain else None, shapes[arm.model]
            idle, stated = study.kind(arm.model).idle_settings, study.settings(arm)
            if not shape.closed_form:
                stated = replace(study.pretraining, **stage.pretraining | idle)
            names, array = sorted(stage.datasets), arrays[shape.reads]
            fit = _stage_fit(study, shape, data, array, names, stated, parent)
            job = jobs.job(fit, parent.key if parent else None, keeps_model=True)
            chain.append(PlannedStage(str(stage), job))
    return chains


def _stage_fit(
    study: Study,
    shape: Shape,
    data: Prepared,
    array: InputArray,
    names: list[str],
    stated: AnySettings,
    parent: Job | None,
) -> Fit:
    sets = [data.sets[name] for name in names]
    # Ratings are learnt as ratings whatever the arm's task, so both tasks share each stage.
    task: Task = "regression" if sets[0].dataset.traits else "classification"
    inherited = parent.fit.outputs if parent and parent.fit.task == task else ()
    labels = pd.concat([faces.training_labels for faces in sets])
    outputs = tuple(sorted({*inherited, *labels.columns}))
    values = labels.reindex(columns=list(outputs)).to_numpy(np.float32)
    rows = np.concatenate([faces.kept.row for faces in sets])
    source = np.repeat(np.arange(len(sets)), [len(faces.kept) for faces in sets])
    groups = data.source_groups[rows]
    if not isinstance(stated, StageSettings):
        people = np.unique(groups, return_inverse=True)[1]
        whole = Examples(array.locate(rows), values, people=people, sets=source)
        return Fit(shape, task, outputs, stated, 0, whole)
    balanced = stated.sampling == "balanced" and len(sets) > 1

    def examples(positions: Rows) -> Examples:
        sizes = np.bincount(source[positions])[source[positions]]
        weights = (1 / sizes).astype(np.float32) if balanced else None
        return Examples(array.locate(rows[positions]), values[positions], weights)

    settings = stated.settings
    if settings.patience is None or len(set(groups)) < 2:
        return Fit(shape, task, outputs, settings, study.seed, examples(np.arange(len(rows))))
    training, validation = map(examples, hold_out(groups, study.validation_share, study.seed))
    return Fit(shape, task, outputs, settings, study.seed, training, validation)


def group_size(name: str, study: Study, hardware: Hardware, cache: Cache) -> int:
    """Return the workers per stage. A study keeps its first number, since its keys hold it."""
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
    arrays: InputArrays,
    factory: JobFactory,
    store: FitStore,
    compute: Compute,
) -> dict[str, Outcome]:
    """Run the stages that the cache lacks, and return the outcomes of all by their keys."""
    jobs: dict[str, Job] = {stage.job.key: stage.job for stage in stages}
    outcomes = {key: outcome for key in jobs if (outcome := store.outcome(key))}
    if solved := [job for job in _unfinished(jobs.values(), outcomes) if job.fit.shape.closed_form]:
        with compute.progress.phase("Fitting the sources", len(solved), "stages") as phase:
            while solved := _unfinished(solved, outcomes):
                job = solved[0]
                parent = outcomes[job.parent].model if job.parent else None
                outcomes[job.key] = run_stage_in_driver(job, arrays, parent)
                store.save_outcome(job.key, outcomes[job.key])
                phase.did()
    if not (waiting := _unfinished(jobs.values(), outcomes)):
        return outcomes
    compute.start()
    from raytraits.runtime.stages import StageRunner

    for stage in stages:
        if stage.job in waiting and (checkpoint := store.checkpoint(stage.job.key)):
            done = len(checkpoint.training_loss)
            compute.progress.say(f"Stage {stage.name} goes on after epoch {done}.")
    most_groups = compute.hardware.workers // factory.workers
    epochs = sum(job.fit.loop_settings.epochs for job in waiting)
    with (
        compute.progress.phase("Pretraining", epochs, "epochs") as phase,
        closing(StageRunner(arrays, factory, store, outcomes, compute, phase)) as runner,
    ):
        while (waiting := _unfinished(waiting, outcomes)) or runner.groups:
            taken = {job.key for group in runner.groups.values() for job in group}
            idle = [job for job in waiting if job.key not in taken]
            for group in divide_among_groups(idle, most_groups - len(runner.groups)):
                runner.start(group)
            runner.poll()
    return outcomes


def _unfinished(jobs: Iterable[Job], outcomes: dict[str, Outcome]) -> list[Job]:
    """Return the jobs still to run, parents first. A job whose parent gave no model fails."""
    waiting = []
    for job in jobs:
        parent = outcomes.get(job.parent or "")
        if parent is not None and parent.model is None:
            outcomes.setdefault(job.key, Outcome("failed", "an earlier stage gave no model"))
        if job.key not in outcomes:
            waiting.append(job)
    return waiting


def divide_among_groups(jobs: list[Job], most: int) -> list[list[Job]]:
    """Divide jobs into at most `most` lists of about equal cost, each job after its parent."""
    family_of: dict[str | None, list[Job]] = {}
    for job in jobs:
        family_of[job.key] = family_of.get(job.parent, [])
        family_of[job.key].append(job)
    families = [family for key, family in family_of.items() if family[0].key == key]
    groups: list[list[Job]] = [[] for _ in range(min(most, len(families)))]
    for family in sorted(families, key=_cost, reverse=True) if groups else ():
        min(groups, key=_cost).extend(family)
    return groups


def _cost(jobs: list[Job]) -> int:
    return sum(len(job.fit.training.rows) * job.fit.loop_settings.epochs for job in jobs)


def why_pretraining_failed(stages: list[PlannedStage], outcomes: dict[str, Outcome]) -> str | None:
    for stage in stages:
        if (outcome := outcomes[stage.job.key]).model is None:
            return f"pretraining on {stage.name} {outcome.status}: {outcome.reason}"
    return None
