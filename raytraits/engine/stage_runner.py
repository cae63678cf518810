"""Runs pretraining stages one after another on one Ray Train group, which is slow to start."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
import ray.train
import torch

from raytraits.engine.board import Board
from raytraits.engine.jobs import Context, FitStore, Job
from raytraits.engine.ray_session import quiet_ray
from raytraits.engine.train_group import run_on_group
from raytraits.engine.worker import one_line
from raytraits.learn.fit import Checkpoint, Images, Model, Outcome
from raytraits.learn.loop import train
from raytraits.progress import Phase

# Groups that may be lost in a row, with nothing gained, before a stage counts as failed.
ATTEMPTS = 3
# After shorter epochs, saving every checkpoint would cost more than repeating the work.
CHECKPOINT_SECONDS = 3


@dataclass(frozen=True)
class _News:
    key: str
    epochs: int
    checkpoint: Checkpoint | None = None
    outcome: Outcome | None = None


class StageRunner:
    def __init__(
        self,
        images: Images,
        context: Context,
        store: FitStore,
        outcomes: dict[str, Outcome],
        phase: Phase,
    ) -> None:
        self._images, self._board = ray.put(images), Board()
        self._context, self._store, self._outcomes, self._phase = context, store, outcomes, phase
        self._epochs: Counter[str] = Counter()
        self._losses = 0

    def run(self, jobs: list[Job]) -> None:
        """Add outcomes for the jobs, or for as many as the group lives to finish."""
        parents = {key: outcome.model for key, outcome in self._outcomes.items()}
        resumes = {job.key: self._store.checkpoint(job.key) for job in jobs}
        for key, checkpoint in resumes.items():
            self._count(key, len(checkpoint.training_loss) if checkpoint else 0, worked=False)
        work = partial(_train_stages, jobs, self._images, parents, resumes, self._board)
        with quiet_ray():
            group = _in_background(
                partial(run_on_group, work, self._context.workers, self._context.device)
            )
            while True:
                ended = wait([group], timeout=0.5).done
                self._read_news({job.key: job for job in jobs})
                if ended:
                    break
        try:
            group.result()
        except ray.train.TrainingFailedError as error:
            self._losses += 1
            stuck = [job.key for job in jobs if job.key not in self._outcomes]
            if stuck and self._losses >= ATTEMPTS:
                causes = getattr(error, "worker_failures", {}).values()
                self._outcomes[stuck[0]] = Outcome("failed", one_line(next(iter(causes), error)))
                self._losses = 0

    def _read_news(self, jobs: dict[str, Job]) -> None:
        for news in self._board.take_all("stage/"):
            self._count(news.key, news.epochs, worked=True)
            if news.checkpoint is not None:
                self._store.save_checkpoint(news.key, news.checkpoint)
            if news.outcome is not None:
                self._store.save_outcome(news.key, news.outcome)
                self._outcomes[news.key] = news.outcome
                self._count(news.key, jobs[news.key].fit.settings.epochs, worked=False)
            if news.checkpoint or news.outcome:
                self._losses = 0

    def _count(self, key: str, epochs: int, worked: bool) -> None:
        if (gained := epochs - self._epochs[key]) > 0:
            self._epochs[key] = epochs
            (self._phase.advance if worked else self._phase.skip)(gained)


def _in_background(function: Callable[[], None]) -> Future[None]:
    """On a daemon thread, which an interrupted study need not wait for."""
    future: Future[None] = Future()

    def call() -> None:
        try:
            function()
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def _train_stages(
    jobs: list[Job],
    images: Any,
    parents: dict[str, Model | None],
    resumes: dict[str, Checkpoint | None],
    board: Board,
    device: torch.device,
) -> None:
    """Runs on every member of the group. The first reports for all."""
    pixels, reports = ray.get(images), ray.train.get_context().get_world_rank() == 0
    saved_at = time.monotonic()

    def after_epoch(key: str, checkpoint: Checkpoint) -> None:
        nonlocal saved_at
        epochs, due = (
            len(checkpoint.training_loss),
            time.monotonic() - saved_at >= CHECKPOINT_SECONDS,
        )
        board.pin(f"stage/{key}/{epochs}", _News(key, epochs, checkpoint if due else None))
        saved_at = time.monotonic() if due else saved_at

    for job in jobs:
        parent = parents.get(job.parent or "")
        if job.parent and parent is None:
            continue
        report = partial(after_epoch, job.key) if reports else None
        outcome = train(job.fit, pixels, parent, device, resumes[job.key], report)
        parents[job.key] = outcome.model
        if reports:
            board.pin(
                f"stage/{job.key}", _News(job.key, len(outcome.training_loss), outcome=outcome)
            )
