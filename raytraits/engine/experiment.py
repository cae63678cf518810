"""Runs the scheduler's jobs as the trials of one Ray Tune experiment, on reused actors."""

import tempfile
from collections import Counter
from dataclasses import asdict
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from raytraits.engine.board import Board
from raytraits.engine.compute import Hardware
from raytraits.engine.fit_actor import FitActor
from raytraits.engine.jobs import Job
from raytraits.engine.ray_session import environment, quiet_ray
from raytraits.engine.scheduler import Scheduler
from raytraits.learn.fit import Images, Model, Outcome

ATTEMPTS = 3  # for a fit whose process dies under it
MAX_FITS_PER_GPU = 4


def run_experiment(
    scheduler: Scheduler, images: Images, parents: dict[str, Model], hardware: Hardware
) -> None:
    resources: dict[str, float] = {"CPU": 1}
    slots = hardware.cpus
    if hardware.gpus:
        sharing = max(1, min(MAX_FITS_PER_GPU, hardware.cpus // hardware.gpus))
        resources["GPU"], slots = 1 / sharing, sharing * hardware.gpus
    board = Board()
    searcher = _CellSearcher(scheduler, board)
    actor = tune.with_parameters(
        FitActor, board=board, images=images, parents=parents, device=hardware.device
    )
    with (
        tempfile.TemporaryDirectory() as storage,
        environment({"TUNE_MAX_PENDING_TRIALS_PG": str(slots)}),
        quiet_ray(),
    ):
        tune.Tuner(
            tune.with_resources(actor, resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name="raytraits",
                storage_path=storage,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if not scheduler.done:
        raise RuntimeError("Ray Tune ended before every fit had run.")


class _CellSearcher(Searcher):
    def __init__(self, scheduler: Scheduler, board: Board) -> None:
        super().__init__()
        self._scheduler, self._board = scheduler, board
        self._jobs: dict[str, Job] = {}
        self._deaths: Counter[str] = Counter()

    def suggest(self, trial_id: str) -> Any:
        if self._scheduler.done:
            return Searcher.FINISHED
        if (job := self._scheduler.take()) is None:
            return None
        self._jobs[trial_id] = job
        self._board.pin(f"job/{trial_id}", job)
        return {"ticket": trial_id, **asdict(job.fit.settings)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        job, outcome = self._jobs.pop(trial_id), self._board.take(f"outcome/{trial_id}")
        if outcome is None:
            self._deaths[job.key] += 1
            if self._deaths[job.key] < ATTEMPTS:
                self._scheduler.give_back(job)
                return
            outcome = Outcome("failed", f"its process died {ATTEMPTS} times; is memory short?")
        self._scheduler.finish(job, outcome)

    # Resuming replays the cache, so Tune has no state of ours to save.
    def save(self, checkpoint_path: str) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {}
