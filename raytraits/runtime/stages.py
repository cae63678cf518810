"""Runs pretraining stages on Ray Train groups. A group is slow to start, so it takes several."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ray

from raytraits.models.fit import Checkpoint, Model, Outcome
from raytraits.progress import Phase
from raytraits.runtime.attempts import Attempts, cause_of
from raytraits.runtime.cluster import on_this_node
from raytraits.runtime.compute import Compute
from raytraits.runtime.mailbox import Mailbox
from raytraits.runtime.sharing import SharedInputs, share
from raytraits.runtime.train import TrainWorker, packed, run_on_group
from raytraits.store.arrays import InputArrays
from raytraits.store.fits import VERSIONS, FitStore, Job, JobFactory

# After shorter epochs, saving every checkpoint would cost more than repeating the work.
CHECKPOINT_SECONDS = 3


@dataclass(frozen=True)
class _StageUpdate:
    key: str
    epochs: int
    checkpoint: Checkpoint | None = None
    outcome: Outcome | None = None


class StageRunner:
    """Runs lists of jobs on Train groups, parents first, and adds their results to `outcomes`."""

    def __init__(
        self,
        arrays: InputArrays,
        factory: JobFactory,
        store: FitStore,
        outcomes: dict[str, Outcome],
        compute: Compute,
        phase: Phase,
    ) -> None:
        self._inputs, self._mailbox = share(arrays, compute.is_local), Mailbox()
        self._compute, self._attempts = compute, Attempts()
        self._factory, self._store, self._outcomes, self._phase = factory, store, outcomes, phase
        self.groups: dict[Any, list[Job]] = {}
        self._planned_epochs: dict[str, int] = {}
        self._epochs: Counter[str] = Counter()

    def start(self, jobs: list[Job]) -> None:
        self._planned_epochs |= {job.key: job.fit.loop_settings.epochs for job in jobs}
        wanted = {job.parent for job in jobs}
        parents = {key: outcome.model for key, outcome in self._outcomes.items() if key in wanted}
        resumes = {job.key: self._store.checkpoint(job.key) for job in jobs}
        for key, checkpoint in resumes.items():
            self._count(key, len(checkpoint.training_loss) if checkpoint else 0, worked=False)
        work = partial(_train_stages, jobs, self._inputs, parents, resumes, self._mailbox)
        # The trainer runs in a task, since it blocks its caller and takes over Ctrl-C.
        task: Any = ray.remote(max_retries=0, **on_this_node())(run_on_group)
        group = task.remote(packed(work, VERSIONS), self._factory.workers, self._factory.device)
        self.groups[group] = jobs

    def poll(self) -> None:
        """Wait a moment, and store what the groups have sent."""
        say = self._compute.progress.say
        placement = self._compute.hardware.placement(self._factory.workers)
        self._compute.watch(placement, "pretraining.workers")
        ended, _ = ray.wait(list(self.groups), timeout=0.5)
        for update in self._mailbox.take_all("stage/"):
            self._store_update(update)
        for group in ended:
            left = [job.key for job in self.groups.pop(group) if job.key not in self._outcomes]
            try:
                cause = ray.get(group)
            except ray.exceptions.RayError as error:
                cause = cause_of(error)
            if cause and left and (failure := self._attempts.record_failure(left[0], cause, say)):
                self._outcomes[left[0]] = failure

    def close(self) -> None:
        for group in self.groups:
            ray.cancel(group, force=True)
        self._mailbox.close()

    def _store_update(self, update: _StageUpdate) -> None:
        self._count(update.key, update.epochs, worked=True)
        if update.checkpoint is not None:
            self._store.save_checkpoint(update.key, update.checkpoint)
            self._attempts[update.key] = 0  # the stage is making progress
        if update.outcome is not None:
            self._store.save_outcome(update.key, update.outcome)
            self._outcomes[update.key] = update.outcome
            self._count(update.key, self._planned_epochs[update.key], worked=False)

    def _count(self, key: str, epochs: int, worked: bool) -> None:
        if (gained := epochs - self._epochs[key]) > 0:
            self._epochs[key] = epochs
            (self._phase.did if worked else self._phase.skip)(gained)


def _train_stages(
    jobs: list[Job],
    shared: SharedInputs,
    parents: dict[str, Model | None],
    resumes: dict[str, Checkpoint | None],
    mailbox: Mailbox,
    worker: TrainWorker,
) -> None:
    """Train the stages on one worker of the group. The worker of rank 0 reports for all."""
    from raytraits.runtime.worker import WorkerInputs

    inputs, saved_at = WorkerInputs(shared, worker.device), time.monotonic()

    def after_epoch(key: str, checkpoint: Checkpoint) -> None:
        nonlocal saved_at
        due = time.monotonic() - saved_at >= CHECKPOINT_SECONDS
        saved_at = time.monotonic() if due else saved_at
        epochs = len(checkpoint.training_loss)
        mailbox.put(f"stage/{key}/{epochs}", _StageUpdate(key, epochs, checkpoint if due else None))

    for job in jobs:
        parent = parents.get(job.parent or "")
        if job.parent and parent is None:
            continue
        report = partial(after_epoch, job.key) if worker.rank == 0 else None
        fit, faces = job.fit, inputs.of(job.fit.shape)
        outcome = fit.shape.pretrain(fit, faces, parent, worker.device, resumes[job.key], report)
        parents[job.key] = outcome.model
        if worker.rank == 0:
            epochs, outcome = len(outcome.training_loss), replace(outcome, places=worker.places)
            mailbox.put(f"stage/{job.key}", _StageUpdate(job.key, epochs, outcome=outcome))
