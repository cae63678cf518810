from dataclasses import replace

import numpy as np
import pytest

from raytraits.models.ensemble import Ensemble
from raytraits.models.fit import FoldResult, Outcome, Trial
from raytraits.search.cells import plan_cell, plan_folds
from raytraits.search.selection import combine, contenders, select, with_fair_losses
from tests.studies import plain_study

STUDY = plain_study(models=["landmarks", "cnn", "ensemble"])
PEOPLE = np.arange(100).astype(str)
RATINGS = np.random.default_rng(0).uniform(3, 5, (100, 2))
FOLD = plan_folds(STUDY, PEOPLE, RATINGS)[0]
CLOSED, NETWORK, BLEND = (plan_cell(STUDY, a, FOLD, PEOPLE, RATINGS, None) for a in STUDY.arms)


def searched(cell, error, trials, rng):
    """Trials that are all equally good, so that only luck tells them apart."""
    labels, found = cell.judged_by.labels, []
    for number in range(trials):
        guesses = (labels + rng.normal(0, error, labels.shape)).astype("f")
        loss = ((guesses - labels) ** 2).mean()
        found.append(Trial(number, {}, Outcome("complete", "", (), (loss,), predictions=guesses)))
    winner = min(found, key=lambda trial: trial.inner_loss)
    refit = Outcome("complete", predictions=np.full((len(cell.test), 2), 4, "f"))
    return cell, with_fair_losses(FoldResult(found, winner, refit), cell)


def test_closed_form_arms_are_judged_by_everyone_and_a_mixed_ensemble_is_not():
    assert [len(cell.judged_by.rows) for cell in (CLOSED, NETWORK, BLEND)] == [80, 16, 16]


def test_a_search_does_not_flatter_its_arm():
    rng = np.random.default_rng(0)
    results = [searched(NETWORK, 1, 20, rng)[1] for _ in range(200)]
    assert np.mean([one.winner.inner_loss for one in results]) < 0.65
    assert np.mean([one.fair_losses.mean() for one in results]) == pytest.approx(1, abs=0.06)


def test_a_closed_form_trial_must_be_clearly_better_than_the_stated_settings():
    rng = np.random.default_rng(0)
    searches = [searched(CLOSED, 1, 4, rng)[1].trials for _ in range(100)]
    assert sum(contenders(trials, CLOSED)[0].number == 0 for trials in searches) > 85
    better = replace(searched(CLOSED, 0.5, 1, rng)[1].winner, number=9)
    assert contenders([*searches[0], better], CLOSED)[0] is better


def test_nor_does_the_choice_of_an_epoch():
    rng, losses = np.random.default_rng(0), []
    for _ in range(200):
        curve = rng.exponential(size=(20, 16)).astype("f")
        trial = Trial(0, {}, Outcome("complete", "", (), tuple(curve.mean(1)), face_losses=curve))
        result = with_fair_losses(FoldResult([trial], trial, Outcome("complete")), NETWORK)
        losses.append(result.fair_losses.mean())
    assert np.mean(losses) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(("error", "least", "most"), [(1.2, 0, 0.1), (0.6, 0.75, 1)])
def test_a_few_validation_people_overrule_only_if_they_are_clear(error, least, most):
    rng = np.random.default_rng(0)
    picks = [
        select([searched(CLOSED, 1, 1, rng), searched(NETWORK, error, 8, rng)]) for _ in range(100)
    ]
    assert least <= picks.count(NETWORK.arm) / 100 <= most


def test_an_ensemble_weighs_its_members_on_the_same_faces():
    rng = np.random.default_rng(0)
    members = {"good": searched(CLOSED, 0.01, 1, rng), "poor": searched(NETWORK, 1, 1, rng)}
    members["failed"] = NETWORK, replace(members["poor"][1], winner=None, fair_losses=None)
    result = combine(Ensemble(), BLEND, members)
    assert result.winner.settings["weight.good"] > 0.98 and result.fair_losses.mean() < 0.001
