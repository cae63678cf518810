"""Runs one cell's Optuna search and refit, as a generator that yields jobs and receives outcomes.

Optuna suggests trials in batches of a fixed size and is told their losses in order. Its suggestions
thus depend on neither the number of workers nor which trial ends first, and a rerun repeats them.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import pairwise

import optuna
from optuna import distributions
from optuna.trial import TrialState

from raytraits.models.base import Shape
from raytraits.models.fit import Fit, FoldResult, Outcome, Trial
from raytraits.models.settings import PRUNING_GRACE, PRUNING_MARGIN, PRUNING_POWER, AnySettings
from raytraits.search.cells import Cell
from raytraits.search.selection import contenders, judged_again, with_fair_losses
from raytraits.store.fits import Job, JobFactory
from raytraits.study.schema import Study
from raytraits.study.space import Range

BATCH = 2
RANDOM_TRIALS = 2  # counting trial 0; Optuna's default of 10 would leave a small budget random

Search = Generator[list[Job], list[Outcome], FoldResult]


def search_cell(
    study: Study, cell: Cell, shape: Shape, factory: JobFactory, on_trial: Callable[[Trial], None]
) -> Search:
    result = yield from _search(study, cell, shape, factory, on_trial)
    if result.winner and cell.sample:
        # On the sample alone, it would be at a disadvantage against other arms.
        whole = first_trial(study, cell, shape)
        whole = replace(whole, settings=replace(whole.settings, **result.winner.settings))
        (outcome,) = yield [factory.job(whole, cell.parent, False, cell.judged_by.rows)]
        result = judged_again(result, cell, outcome)
    else:
        result = with_fair_losses(result, cell)
    # The winner's settings were chosen on other people too, so the curve uses the stated ones.
    smaller = [replace(refit_of(study, cell, shape), training=own) for own in cell.fewer.values()]
    jobs = [factory.job(fit, cell.parent, keeps_model=False, predicts=cell.test) for fit in smaller]
    outcomes = zip(cell.fewer, (yield jobs) if jobs else (), strict=True)
    fewer = {size: one.predictions for size, one in outcomes if one.predictions is not None}
    return replace(result, with_fewer=fewer)


def refit_of(study: Study, cell: Cell, shape: Shape) -> Fit:
    stated = study.settings(cell.arm)
    return Fit(shape, cell.arm.task, study.traits, stated, cell.seed, cell.training)


def first_trial(study: Study, cell: Cell, shape: Shape) -> Fit:
    """Return trial 0, as it is before any sample is drawn from its faces."""
    refit = refit_of(study, cell, shape)
    if cell.leaves_people_out:
        return replace(refit, leaves_people_out=True)
    return replace(refit, training=cell.inner_training, validation=cell.inner_validation)


def _search(
    study: Study, cell: Cell, shape: Shape, factory: JobFactory, on_trial: Callable[[Trial], None]
) -> Search:
    stated, space = study.settings(cell.arm), study.searched(cell.arm)
    refit, inner = refit_of(study, cell, shape), first_trial(study, cell, shape)
    inner = replace(inner, training=cell.sample or inner.training)
    job = partial(factory.job, parent=cell.parent)
    trial_job = partial(job, keeps_model=False, predicts=cell.tried_on.rows)
    refit_job = partial(job, keeps_model=True, predicts=cell.test)

    suggester = Suggester(stated, space, cell.seed)
    trials: list[Trial] = []
    for numbers in batches(study.trials, study.pruning and not cell.leaves_people_out):
        batch = [suggester.ask(number) for number in numbers]
        earlier = [trial.outcome for trial in trials] if study.pruning else []
        fits = [
            replace(inner, settings=settings, prune_above=pruning_limits(earlier, settings.epochs))
            for settings in batch
        ]
        outcomes = yield [trial_job(fit) for fit in fits]
        for number, settings, outcome in zip(numbers, batch, outcomes, strict=True):
            suggester.tell(number, outcome)
            trials.append(Trial(number, asdict(settings), outcome))
            on_trial(trials[-1])

    if not study.trials:
        (outcome,) = yield [refit_job(refit)]
        return FoldResult(trials, None, outcome)
    failure = f"no trial was usable; trial 0 {trials[0].outcome.status}: {trials[0].outcome.reason}"
    # If the best settings diverge on the whole training fold, the next best are tried.
    for winner in contenders(trials, cell):
        chosen = replace(stated, **winner.settings)
        fit = replace(refit, settings=chosen, stop_after=winner.best_epoch)
        (outcome,) = yield [refit_job(fit)]
        if outcome.status == "complete":
            return FoldResult(trials, winner, outcome)
        failure = f"the refit of trial {winner.number} {outcome.status}: {outcome.reason}"
    return FoldResult(trials, None, Outcome("failed", failure))


def batches(trials: int, pruning: bool) -> list[range]:
    """Split the trials' numbers. Trial 1 waits for trial 0 if that can prune it."""
    starts = {*range(0, trials, BATCH), trials, min(trials, 1) if pruning else 0}
    return [range(*ends) for ends in pairwise(sorted(starts))]


def pruning_limits(earlier: Sequence[Outcome], epochs: int) -> tuple[float, ...]:
    """Return, for each epoch, the best complete trial's least loss by then, plus a margin."""
    complete = [outcome for outcome in earlier if outcome.status == "complete"]
    if not complete:
        return ()
    curve = min(complete, key=lambda outcome: outcome.best_loss).validation_loss
    return tuple(
        min(curve[:epoch]) * (1 + PRUNING_MARGIN * (1 - epoch / epochs) ** PRUNING_POWER)
        if epoch >= PRUNING_GRACE * epochs
        else math.inf
        for epoch in range(1, epochs)
    )


class Suggester:
    """Gives trial 0 the study's stated settings, and asks Optuna's TPE sampler for the others."""

    def __init__(self, stated: AnySettings, space: dict[str, Range], seed: int) -> None:
        self._stated, self._space = stated, space
        self._distributions = {name: _distribution(span) for name, span in space.items()}
        self._asked: dict[int, optuna.Trial] = {}
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        # If its settings lie outside the search space, trial 0 can win but TPE cannot use it.
        self._inside = all(getattr(stated, name) in span for name, span in space.items())
        startup = RANDOM_TRIALS if self._inside else RANDOM_TRIALS - 1
        sampler = optuna.samplers.TPESampler(n_startup_trials=startup, seed=seed)
        self._study = optuna.create_study(sampler=sampler, direction="minimize")

    def ask(self, number: int) -> AnySettings:
        if number == 0:
            if not self._inside:
                return self._stated
            self._study.enqueue_trial({name: getattr(self._stated, name) for name in self._space})
        trial = self._asked[number] = self._study.ask(self._distributions)
        return replace(self._stated, **trial.params)

    def tell(self, number: int, outcome: Outcome) -> None:
        if (trial := self._asked.pop(number, None)) is None:
            return
        if outcome.status == "complete":
            self._study.tell(trial, outcome.best_loss)
            return
        if outcome.status == "pruned":
            trial.report(outcome.best_loss, len(outcome.validation_loss))
        # TPE would ignore a failed trial, but it ranks one that was pruned without a loss last.
        self._study.tell(trial, state=TrialState.PRUNED)


def _distribution(span: Range) -> distributions.BaseDistribution:
    if span.choices:
        return distributions.CategoricalDistribution(span.choices)
    if isinstance(span.low, int) and isinstance(span.high, int):
        return distributions.IntDistribution(span.low, span.high, log=span.log)
    assert isinstance(span.low, float) and isinstance(span.high, float)
    return distributions.FloatDistribution(span.low, span.high, log=span.log)
