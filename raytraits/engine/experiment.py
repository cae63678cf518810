"""Runs the scheduler's jobs as the trials of one Ray Tune experiment, on reused actors."""

import tempfile
from contextlib import closing
from dataclasses import asdict
from typing import Any

import ray
from ray import tune
from ray.tune.search import Searcher

from raytraits.engine.attempts import Attempts, cause_in
from raytraits.engine.board import Board
from raytraits.engine.compute import Compute
from raytraits.engine.fit_actor import FitActor, Supplies
from raytraits.engine.handover import Handover
from raytraits.engine.hardware import Hardware
from raytraits.engine.jobs import VERSIONS, Job
from raytraits.engine.ray_session import environment, quiet_ray
from raytraits.engine.scheduler import Scheduler
from raytraits.engine.sharing import share
from raytraits.engine.stack import Stacks
from raytraits.learn.fit import Model


def run_experiment(
    scheduler: Scheduler,
    stacks: Stacks,
    parents: dict[str, Model],
    workers: int,
    compute: Compute,
    actor: type[FitActor] = FitActor,
) -> None:
    resources = _reservation(compute.hardware, workers)
    slots = _slots(compute.hardware, compute.hardware, workers)
    supplies = Supplies(
        Board(),
        share(stacks, compute.is_local),
        parents,
        compute.hardware.device,
        workers,
        VERSIONS,
    )
    searcher = _CellSearcher(scheduler, supplies.board, compute, workers, slots)
    with (
        closing(supplies.board),
        tempfile.TemporaryDirectory() as storage,
        # Pending trials are what makes the autoscaler add nodes, and what a new node takes up.
        environment({"TUNE_MAX_PENDING_TRIALS_PG": str(slots)}),
        quiet_ray(),
    ):
        tune.Tuner(
            tune.with_resources(tune.with_parameters(actor, supplies=supplies), resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=Handover(lambda: _slots(compute.hardware, compute.live, workers)),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name="raytraits",
                storage_path=storage,
                verbose=0,
                callbacks=[_Bookkeeper(searcher)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if not scheduler.done:
        raise RuntimeError("Ray Tune ended before every fit had run.")


def _reservation(hardware: Hardware, workers: int) -> dict[str, float]:
    if workers > 1:
        # Train workers reserve for themselves. A trial that also held a core could starve them.
        return {f"node:{ray.util.get_node_ip_address()}": 0.001}
    return {"CPU": 1, "GPU": hardware.gpu_share} if hardware.gpus else {"CPU": 1}


def _slots(planned: Hardware, there: Hardware, workers: int) -> int:
    """How many trials can run at once on what is there."""
    units = there.gpus if planned.gpus else there.cpus
    return units * planned.fits_per_gpu if planned.gpus and workers == 1 else units // workers


class _CellSearcher(Searcher):
    def __init__(
        self, scheduler: Scheduler, board: Board, compute: Compute, workers: int, slots: int
    ) -> None:
        super().__init__()
        self._scheduler, self._board, self._compute = scheduler, board, compute
        self._workers, self._slots = workers, slots
        self._jobs: dict[str, Job] = {}
        self._attempts = Attempts(compute.progress.say)
        self._ended: list[tuple[str, str]] = []

    def suggest(self, trial_id: str) -> Any:
        if self._scheduler.done:
            return Searcher.FINISHED
        # Nothing else holds back trials that reserve no core.
        if self._workers > 1 and len(self._jobs) >= self._slots:
            return None
        if (job := self._scheduler.take()) is None:
            return None
        self._jobs[trial_id] = job
        self._board.pin(f"job/{trial_id}", job)
        return {"ticket": trial_id, **asdict(job.fit.settings)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def note_end(self, trial_id: str, cause: str) -> None:
        self._ended.append((trial_id, cause))

    def settle(self) -> None:
        """Hand on what has ended. Kept out of Tune's own handlers, which swallow a full disk."""
        self._compute.watch(self._workers, "workers_per_fit")
        while self._ended:
            trial_id, cause = self._ended.pop(0)
            if (job := self._jobs.pop(trial_id, None)) is None:
                continue
            outcome = self._board.take(f"outcome/{trial_id}") or cause
            if isinstance(outcome, str):
                outcome = self._attempts.lose(job.key, outcome)
            if outcome is None:
                self._scheduler.give_back(job)
            else:
                self._scheduler.finish(job, outcome)

    # Resuming replays the cache, so Tune has no state of ours to save.
    def save(self, checkpoint_path: str) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Bookkeeper(tune.Callback):
    def __init__(self, searcher: _CellSearcher) -> None:
        self._searcher = searcher

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._searcher.note_end(trial.trial_id, "its outcome went missing")

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._searcher.note_end(trial.trial_id, cause_in(str(trial.get_error())))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        self._searcher.settle()
