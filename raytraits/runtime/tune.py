"""Runs the queue's jobs as the trials of Ray Tune experiments, on actors that are reused.

All trials of an experiment reserve the same resources, so any actor can take any of them, and a fit
that needs a whole GPU never waits behind small ones. Without GPUs, there is usually one experiment.

A job goes from `_JobSearcher` through the mailbox to a `FitActor`. Its outcome returns through the
mailbox, and `_TrialEnds` has the searcher pass it to the queue.
"""

import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from raytraits.models.base import Shape
from raytraits.models.fit import Model, Outcome
from raytraits.runtime import compat
from raytraits.runtime.attempts import DEATH, Attempts, Cause, Failure, cause_of
from raytraits.runtime.compute import Compute
from raytraits.runtime.hardware import Placement
from raytraits.runtime.jobs import run_job
from raytraits.runtime.mailbox import Mailbox
from raytraits.runtime.session import collect_rarely, environment, quiet_ray
from raytraits.runtime.sharing import SharedInputs, share
from raytraits.runtime.train import TrainWorker, packed, run_on_group
from raytraits.store.arrays import InputArrays
from raytraits.store.fits import VERSIONS, Job

if TYPE_CHECKING:
    from raytraits.runtime.worker import WorkerInputs
    from raytraits.search.queue import JobQueue

SHARED_GPU_FAILED = "A fit failed on a shared GPU, so each fit of its model now gets a whole one."


@dataclass(frozen=True)
class Experiment:
    """What all the fits of one Tune experiment share. Each actor gets a copy."""

    mailbox: Mailbox
    inputs: SharedInputs
    parents: dict[str, Model]  # the pretrained models, by the key of their stage
    placement: Placement
    versions: tuple[object, ...]


def run_experiments(
    queue: "JobQueue",
    arrays: InputArrays,
    parents: dict[str, Model],
    placements: dict[Shape, Placement],
    compute: Compute,
    actor: "type[FitActor] | None" = None,
) -> None:
    """Run jobs until every search in the queue has ended."""
    inputs, attempts = share(arrays, compute.is_local), Attempts()
    with closing(Mailbox()) as mailbox:
        while not queue.done:
            # Fits on GPUs go first, before the autoscaler removes the nodes that pretrained.
            waiting = [placements[shape] for shape in queue.queued_shapes]
            placement = max(waiting, key=lambda one: one.per_gpu)
            experiment = Experiment(mailbox, inputs, parents, placement, VERSIONS)
            searcher = _JobSearcher(queue, experiment, compute, attempts, placements)
            _run(experiment, searcher, actor or FitActor, compute)


def _run(experiment: Experiment, searcher: "_JobSearcher", actor: type, compute: Compute) -> None:
    placement = experiment.placement
    resources = {"CPU": 1, "GPU": placement.gpu_share}
    if placement.workers > 1:
        # Train workers reserve for themselves. A trial that also held a core could starve them.
        resources = {f"node:{ray.util.get_node_ip_address()}": 0.001}
    with (
        tempfile.TemporaryDirectory() as storage,
        # Pending trials make the autoscaler add nodes, and give a new node its work.
        environment({"TUNE_MAX_PENDING_TRIALS_PG": str(placement.slots(compute.hardware))}),
        compat.memory_kills_as_deaths(),
        quiet_ray(),
    ):
        tune.Tuner(
            tune.with_resources(tune.with_parameters(actor, experiment=experiment), resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=ActorReuse(lambda: placement.slots(compute.live), searcher.most_idle),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name="raytraits",
                storage_path=storage,
                verbose=0,
                callbacks=[_TrialEnds(searcher)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if not searcher.finished:
        raise RuntimeError("Ray Tune ended before every fit had run.")


class _JobSearcher(Searcher):
    """Gives Tune the queued jobs that need the experiment's resources, one job to a trial."""

    def __init__(
        self,
        queue: "JobQueue",
        experiment: Experiment,
        compute: Compute,
        attempts: Attempts,
        placements: dict[Shape, Placement],
    ) -> None:
        super().__init__()
        self._queue, self._mailbox, self._compute = queue, experiment.mailbox, compute
        self._attempts, self._placements = attempts, placements
        self._placement = experiment.placement
        self._jobs: dict[str, Job] = {}  # by the ID of the trial that runs them
        self._never_began: Counter[str] = Counter()  # by the job's key
        # A new actor takes seconds to start. But on a cluster, others may want an idle one's node.
        self.most_idle = self._placement.slots(compute.hardware) if compute.is_local else 0

    @property
    def finished(self) -> bool:
        return not (self._jobs or self._own_shapes())

    def _own_shapes(self) -> list[Shape]:
        return [s for s in self._queue.queued_shapes if self._placements[s] == self._placement]

    def _most_at_once(self) -> float:
        if self._placement.workers > 1:  # these trials reserve no core, so Tune sets no limit
            return self._placement.slots(self._compute.hardware)
        return float("inf") if self._placement.per_gpu else self._compute.most_cpu_fits()

    def suggest(self, trial_id: str) -> Any:
        if self.finished:
            return Searcher.FINISHED
        if len(self._jobs) >= self._most_at_once():
            return None
        if (job := self._queue.take(self._own_shapes())) is None:
            return None
        self._jobs[trial_id] = job
        self._mailbox.put(f"job/{trial_id}", job)
        return {"job_id": trial_id, **asdict(job.fit.settings)}

    def collect(self, ended: dict[str, Cause]) -> None:
        """Pass on the outcomes of these trials. A trial's cause applies if it sent nothing."""
        self._compute.watch(self._placement, "workers_per_fit")
        say = self._compute.progress.say
        for trial_id, cause in ended.items():
            if (job := self._jobs.pop(trial_id, None)) is None:
                continue
            outcome = self._mailbox.take(f"outcome/{trial_id}") or cause
            if outcome is cause and self._met_dead_actor(trial_id, job):
                self._queue.put(job)
                continue
            if isinstance(outcome, Cause):
                # A fit must not fail because of the fits that share its GPU. CUDA's libraries
                # report a lack of memory in many ways, so any error counts.
                crowded = outcome.kind in (Failure.GPU_IN_USE, Failure.MEMORY, Failure.ERROR)
                if crowded and self._placements[job.fit.shape].per_gpu > 1:
                    self._placements[job.fit.shape] = Placement(per_gpu=1)
                    say(SHARED_GPU_FAILED)
                outcome = self._attempts.record_failure(job.key, outcome, say)
            if outcome is None:
                self._queue.put(job)
            else:
                self._queue.finish(job, outcome)

    def _met_dead_actor(self, trial_id: str, job: Job) -> bool:
        """Tune learns that an idle actor has died only by giving it a job, which is blameless."""
        if self._mailbox.take(f"job/{trial_id}") is None:
            return False
        self._never_began[job.key] += 1
        # Any more would be new actors, which fail as they start.
        return self._never_began[job.key] <= self.most_idle

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    # A rerun replays the cache, so Tune has no state to save.
    def save(self, checkpoint_path: str) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {}


class FitActor(tune.Trainable):
    """Takes a job from the mailbox, and puts back its outcome or the cause of its failure."""

    def setup(self, config: dict[str, Any], experiment: Experiment) -> None:  # type: ignore[override]
        self._experiment = experiment
        collect_rarely()

    @cached_property
    def _inputs(self) -> "WorkerInputs":
        from raytraits.runtime.worker import WorkerInputs, prepare_worker

        # This is not done in `setup`, because Ray passes on only the text of an error there.
        device = prepare_worker(self._experiment.versions)
        return WorkerInputs(self._experiment.inputs, device, self._experiment.placement.gpu_share)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        experiment, job_id = self._experiment, self.config["job_id"]
        mailbox, placement = experiment.mailbox, experiment.placement
        job: Job = mailbox.take(f"job/{job_id}")
        reply = partial(mailbox.put, f"outcome/{job_id}")
        if placement.workers == 1:
            try:
                reply(self.fit(job))
            except Exception as error:
                reply(cause_of(error))
                # Tune then ends this process, which frees all that it holds on its GPU.
                raise RuntimeError("The attempt failed.") from None
        else:
            work = packed(partial(_fit_in_group, experiment, job, reply), experiment.versions)
            device = "cuda" if placement.per_gpu else "cpu"
            if cause := run_on_group(work, placement.workers, device):
                reply(cause)
        return {"done": True}

    def fit(self, job: Job) -> Outcome:
        import torch

        from raytraits.runtime.worker import place

        inputs = self._inputs
        try:
            outcome = run_job(
                job, inputs.of(job.fit.shape), self._experiment.parents, inputs.device
            )
        except Exception as error:  # such as a lack of memory: the trial fails, the actor goes on
            cause = cause_of(error)
            if cause.kind is Failure.REFUSAL or self._experiment.placement.per_gpu:
                raise  # on a GPU, another process may have caused it
            outcome = Outcome("failed", cause.with_advice)
        torch.cuda.empty_cache()  # other fits share this GPU
        return replace(outcome, places=(place(inputs.device),))


def _fit_in_group(
    experiment: Experiment, job: Job, reply: Callable[[Outcome], None], worker: TrainWorker
) -> None:
    from raytraits.runtime.worker import WorkerInputs

    inputs = WorkerInputs(experiment.inputs, worker.device)
    outcome = run_job(job, inputs.of(job.fit.shape), experiment.parents, worker.device)
    if worker.rank == 0:
        reply(replace(outcome, places=worker.places))


class _TrialEnds(tune.Callback):
    """Collects outcomes after each step, since Tune's handlers for trials hide a full disk."""

    def __init__(self, searcher: _JobSearcher) -> None:
        self._searcher = searcher
        self._ended: dict[str, Cause] = {}

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._ended.setdefault(trial.trial_id, Cause(Failure.ERROR, "its outcome went missing"))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        error = compat.error_of(trial)
        self._ended.setdefault(trial.trial_id, cause_of(error) if error else DEATH)

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        self._searcher.collect(self._ended)
        self._ended.clear()


class ActorReuse(FIFOScheduler):
    """Give the free actor to the oldest trial that is not already starting one.

    Tune would choose the oldest trial of all, and kill the actor that it is starting. If fits end
    faster than an actor starts, no new actor would ever work, and most of a cluster would be idle.
    """

    def __init__(self, live_slots: Callable[[], int], most_idle: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._live_slots, self._most_idle = live_slots, most_idle
        self._trials: list[Any] = []

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._trials.append(trial)
        compat.keep_idle_actors(tune_controller, trial, self._most_idle)
        self._most_idle = 0  # Tune adds up what it is told

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        self._trials = [trial for trial in self._trials if not trial.is_finished()]
        waiting = [trial for trial in self._trials if not compat.has_actor(trial)]
        # Slots go to the oldest trials, and the free actor holds one.
        starting = self._live_slots() - (len(self._trials) - len(waiting)) - 1
        return waiting[min(max(0, starting), len(waiting) - 1)] if waiting else None

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune saves its queue, but a rerun never restores it
