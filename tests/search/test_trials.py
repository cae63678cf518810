import math
import random
from dataclasses import asdict

import numpy as np
import pytest
from rich.console import Console

from raytraits.models.fit import Outcome
from raytraits.models.training.loop import train
from raytraits.progress import Phase
from raytraits.search.cells import plan_cell, plan_folds
from raytraits.search.queue import JobQueue
from raytraits.search.trials import batches, pruning_limits, search_cell
from raytraits.store.cache import Cache
from raytraits.store.fits import FitStore, JobFactory
from tests.studies import plain_study
from tests.toys import SHAPE, toy_faces

IMAGES, LABELS = toy_faces()
GROUPS = np.arange(len(IMAGES)).astype(str)
FACTORY = JobFactory({SHAPE.reads: np.arange(len(IMAGES))}, "cpu", 1)
HELD = round(len(IMAGES) * 0.8 * 0.2)


def searches(**changes):
    study = plain_study(cnn=asdict(SHAPE), **changes)
    folds = plan_folds(study, GROUPS, LABELS)
    cells = [plan_cell(study, study.arms[0], fold, GROUPS, LABELS, None) for fold in folds]
    return [search_cell(study, cell, SHAPE, FACTORY, lambda trial: None) for cell in cells]


def drive(search, answer):
    """The result, and every job that was asked for."""
    asked, outcomes = [], None
    try:
        while True:
            jobs = search.send(outcomes)
            asked += jobs
            outcomes = [answer(job.fit) for job in jobs]
    except StopIteration as stop:
        return stop.value, asked


def with_loss(loss):
    curve = loss + 1, loss, loss + 2
    faces = np.tile(curve, (HELD, 1)).T
    return Outcome("complete", "", (1.0, 1.0, 1.0), curve, face_losses=faces)


def by_rate(fit):
    return with_loss(fit.settings.learning_rate)


@pytest.mark.parametrize("batch_size", [20, 33], ids=["inside the space", "outside"])
def test_later_suggestions_depend_on_earlier_losses_at_the_default_budget(batch_size):
    first, second = (searches(training={"batch_size": batch_size})[0] for _ in range(2))
    low, _ = drive(first, by_rate)
    high, _ = drive(second, lambda fit: with_loss(1 - fit.settings.learning_rate))
    differs = [a.settings != b.settings for a, b in zip(low.trials, high.trials, strict=True)]
    assert not any(differs[:2]) and all(differs[2 if batch_size == 20 else 4 :])


def test_trial_zero_is_the_stated_settings_even_outside_the_space():
    for batch_size in (20, 33):
        result, _ = drive(searches(training={"batch_size": batch_size})[0], by_rate)
        assert result.trials[0].settings == asdict(plain_study().training) | {
            "batch_size": batch_size
        }
        assert len(result.trials) == 8


def test_the_winner_is_refit_on_all_training_faces_up_to_its_best_epoch():
    result, jobs = drive(searches()[0], by_rate)
    assert result.winner.settings["learning_rate"] == min(
        t.settings["learning_rate"] for t in result.trials
    )
    refit, trial = jobs[-1].fit, jobs[0].fit
    assert (asdict(refit.settings), refit.stop_after, refit.validation) == (
        result.winner.settings,
        2,
        None,
    )
    assert set(refit.training.rows) == {*trial.training.rows, *trial.validation.rows}


def test_raising_the_budget_only_adds_trials():
    _, few = drive(searches(trials=3)[0], by_rate)
    _, many = drive(searches(trials=8)[0], by_rate)
    assert [job.key for job in few[:3]] == [job.key for job in many[:3]]


@pytest.mark.parametrize("status", ["diverged", "failed", "pruned"])
def test_an_unfinished_trial_never_wins_whatever_it_reported(status):
    def answer(fit):
        stated = fit.settings == plain_study().training
        return Outcome(status, "", (0.0,), (0.0,)) if stated else with_loss(5.0)

    result, _ = drive(searches()[0], answer)
    assert result.winner.number != 0
    assert result.winner.inner_loss == 5.0


def test_a_really_diverged_trial_never_wins():
    space = {"learning_rate": {"choices": [0.001, 1e6]}}
    training = {"epochs": 2, "optimizer": "sgd", "learning_rate": 1e6}
    result, _ = drive(searches(space=space, training=training)[0], lambda fit: train(fit, IMAGES))
    assert (result.trials[0].outcome.status, result.trials[0].inner_loss) == ("diverged", None)
    assert result.winner.settings["learning_rate"] == 0.001


def test_a_cell_with_no_usable_trial_fails_with_the_cause():
    result, jobs = drive(searches()[0], lambda fit: Outcome("failed", "out of memory"))
    assert (result.winner, result.refit.model, len(jobs)) == (None, None, 8)
    assert "out of memory" in result.refit.reason


def test_a_winner_whose_refit_diverges_gives_way():
    first, _ = drive(searches()[0], by_rate)

    def answer(fit):
        doomed = fit.validation is None and asdict(fit.settings) == first.winner.settings
        return Outcome("diverged") if doomed else by_rate(fit)

    second, _ = drive(searches()[0], answer)
    assert second.winner.inner_loss == sorted(trial.inner_loss for trial in first.trials)[1]


def test_untuned_runs_the_stated_settings_once():
    result, (job,) = drive(searches(trials=0)[0], by_rate)
    assert (result.trials, job.fit.settings, job.fit.stop_after) == (
        [],
        plain_study().training,
        None,
    )


def test_only_pretrained_layers_are_frozen():
    sets = plain_study().model_dump(exclude_defaults=True)["datasets"]
    sets["other"] = sets[plain_study().target]

    def frozen(*stages):
        study = {"datasets": sets, "regimes": {"one": stages}, "training": {"frozen_layers": 1}}
        return {job.fit.settings.frozen_layers for job in drive(searches(**study)[0], by_rate)[1]}

    assert frozen() == {0}
    assert len(frozen("other")) > 1


def test_pruning_limits_follow_the_best_complete_trial_after_a_grace():
    curves = [(9, 5, 6, 1, 1), (8, 4, 3, 3, 3), (9, 8)]
    earlier = [Outcome("complete", validation_loss=curve) for curve in curves]
    earlier.append(Outcome("diverged", validation_loss=(0, 0, math.nan)))
    assert pruning_limits(earlier, 5) == pytest.approx((9.73728, 5.1296, 5.0256, 1.00032))
    assert pruning_limits(earlier, 20)[:2] == (math.inf, pytest.approx(5.6561))


def test_trial_one_waits_only_where_it_can_be_pruned():
    assert [list(one) for one in batches(5, pruning=True)] == [[0], [1], [2, 3], [4]]
    assert [list(one) for one in batches(5, pruning=False)] == [[0, 1], [2, 3], [4]]
    assert (batches(0, True), batches(1, True)) == ([], [range(1)])


def test_only_later_trials_are_pruned_and_only_if_asked():
    jobs = drive(searches(trials=4)[0], by_rate)[1]
    assert [bool(job.fit.prune_above) for job in jobs] == [False, True, True, True, False]
    assert not any(job.fit.prune_above for job in drive(searches(pruning=False)[0], by_rate)[1])


def schedule(cache, at_once, **changes):
    results, ran, running, chance = {}, 0, [], random.Random(at_once)
    queue = JobQueue(
        searches(**changes),
        FitStore(Cache(cache)),
        Phase("", 0, "", Console(quiet=True)),
        results.__setitem__,
    )
    while not queue.done:
        while len(running) < at_once and (job := queue.take()):
            running.append(job)
        job = running.pop(chance.randrange(len(running)))
        queue.finish(job, by_rate(job.fit))
        ran += 1
    return results, ran


def test_the_last_fits_are_refits_that_can_run_side_by_side(tmp_path):
    store, order = FitStore(Cache(tmp_path)), []
    queue = JobQueue(searches(), store, Phase("", 0, "", Console(quiet=True)), lambda *result: None)
    while job := queue.take():
        order.append(job.keeps_model)
        queue.finish(job, by_rate(job.fit))
    assert order[-4:] == [False, True, True, True]


def test_the_order_in_which_fits_end_changes_nothing_and_a_replay_runs_none(tmp_path):
    in_order, ran = schedule(tmp_path / "one", at_once=1)
    assert ran == 5 * 9
    assert schedule(tmp_path / "many", at_once=7) == (in_order, ran)
    assert schedule(tmp_path / "one", at_once=3) == (in_order, 0)


def test_identical_trials_are_trained_once(tmp_path):
    results, ran = schedule(tmp_path, at_once=4, space={"dropout": [0.1]}, pruning=False)
    assert [len(result.trials) for result in results.values()] == [8] * 5
    assert ran == 5 * 2


def test_a_large_set_is_searched_on_a_sample_and_then_judged_on_everyone(monkeypatch):
    monkeypatch.setattr("raytraits.search.cells.MOST_TRIAL_FACES", 61)
    rng, study = np.random.default_rng(0), plain_study(models=["landmarks"], trials=3)
    measures, groups = rng.normal(size=(300, 30)).astype("f"), (np.arange(300) // 3).astype(str)
    ratings = (4 + measures @ rng.normal(0, 0.1, (30, 2)) + rng.normal(0, 0.3, (300, 2))).clip(1, 7)
    shape, fold = (
        study.kind("landmarks").shape(None, "float32"),
        plan_folds(study, groups, ratings)[0],
    )
    factory = JobFactory({shape.reads: np.arange(300)}, "cpu", 1)

    def searched():
        cell = plan_cell(study, study.arms[0], fold, groups, ratings, None)
        search = search_cell(study, cell, shape, factory, lambda trial: None)
        return drive(search, lambda fit: shape.fit(fit, measures, None, None))

    sampled, jobs = searched()
    assert [len(job.fit.training.rows) for job in jobs[:5]] == [60, 60, 60, 240, 240]
    seen = jobs[0].fit.training.rows
    assert len(set(groups[seen])) == 20 and set(seen) < set(fold.training)
    monkeypatch.undo()
    whole, _ = searched()
    assert sampled.winner.number == whole.winner.number == 0
    assert sampled.winner.inner_loss > whole.winner.inner_loss
    assert sampled.fair_losses.tolist() == whole.fair_losses.tolist()
    assert sampled.validated.tolist() == whole.validated.tolist()
