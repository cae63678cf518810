"""Runs all cells' searches at once. It answers their jobs from the cache, and queues the rest."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from raytraits.models.base import Shape
from raytraits.models.fit import FoldResult, Outcome
from raytraits.progress import Phase
from raytraits.search.trials import Search
from raytraits.store.fits import FitStore, Job

# Nothing waits for a refit, so it lets this many later searches go first. The last refits then
# run side by side, instead of the very last running alone while all other cores are idle.
REFIT_LAG = 2
# For the same reason, a trial that holds up its whole search goes before this many earlier ones.
LONE_LEAD = 2


@dataclass
class _RunningSearch:
    search: Search
    batch: list[Job] = field(default_factory=list)
    outcomes: dict[str, Outcome] = field(default_factory=dict)


class JobQueue:
    """Earlier searches go first, so that cells finish one after another and not all at the end."""

    def __init__(
        self,
        searches: Sequence[Search],
        store: FitStore,
        phase: Phase,
        on_result: Callable[[int, FoldResult], None],
    ) -> None:
        self._running = {index: _RunningSearch(search) for index, search in enumerate(searches)}
        self._store, self._phase, self._on_result = store, phase, on_result
        self._queues: dict[Shape, list[tuple[int, bool, str]]] = defaultdict(list)
        self._jobs: dict[str, Job] = {}
        self._waiting: dict[str, list[int]] = defaultdict(list)  # a job may serve several searches
        for index in list(self._running):
            self._advance(index)

    @property
    def done(self) -> bool:
        return not self._running

    @property
    def queued_shapes(self) -> list[Shape]:
        return [shape for shape, queue in self._queues.items() if queue]

    def take(self, shapes: Collection[Shape] | None = None) -> Job | None:
        """Return the next job, or None if none is queued. `shapes` limits the choice to theirs."""
        queues = [self._queues[s] for s in self.queued_shapes if shapes is None or s in shapes]
        return self._jobs[heapq.heappop(min(queues))[-1]] if queues else None

    def put(self, job: Job) -> None:
        turn = self._waiting[job.key][0]
        if job.keeps_model:
            turn += REFIT_LAG
        elif len(self._running[turn].batch) == 1:
            turn -= LONE_LEAD
        heapq.heappush(self._queues[job.fit.shape], (turn, job.keeps_model, job.key))

    def finish(self, job: Job, outcome: Outcome) -> None:
        self._store.save_outcome(job.key, outcome)
        del self._jobs[job.key]
        waiting = self._waiting.pop(job.key)
        self._phase.did()
        self._phase.skip(len(waiting) - 1)
        for index in dict.fromkeys(waiting):
            self._running[index].outcomes[job.key] = outcome
            self._advance(index)

    def _advance(self, index: int) -> None:
        """Send a search its outcomes, until it ends or asks for a job that has yet to run."""
        running = self._running[index]
        while all(job.key in running.outcomes for job in running.batch):
            answers = [running.outcomes[job.key] for job in running.batch]
            try:
                running.batch = running.search.send(answers) if answers else next(running.search)
            except StopIteration as stop:
                del self._running[index]
                self._on_result(index, stop.value)
                return
            running.outcomes = {}
            for job in running.batch:
                self._request(index, job)

    def _request(self, index: int, job: Job) -> None:
        if job.key not in self._jobs and (stored := self._store.outcome(job.key)):
            self._running[index].outcomes[job.key] = stored
            self._phase.skip()
            return
        self._waiting[job.key].append(index)
        if job.key not in self._jobs:
            self._jobs[job.key] = job
            self.put(job)
