"""Panels of raters who rated different faces."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from raytraits.results.raters import about_panels
from raytraits.statistics.cues import Numbers, Trait
from raytraits.statistics.folds import Fold, FoldId, outer_folds
from raytraits.statistics.panels import Panels
from raytraits.statistics.scores import score
from tests.ratings import described, in_panels, measures, simulate
from tests.statistics.test_scores import table, value


def scored(ratings, predict):
    """The R² as reported, and that of the predictions as they are."""
    found, means = described(ratings), ratings.groupby("image").rating.mean()
    rows = table(means.to_numpy(), predict(means).to_numpy(), image=means.index, trait="warm")
    credited = Panels.of(found.by_face, found.table).credited(rows)
    return [value(score(own, 0), "r2", "warm") for own in (credited, rows)]


def panel_means(means):
    """A model that has learnt each half's level, and nothing else."""
    return means.groupby([int(name[:-4]) >= 50 for name in means.index]).transform("mean")


@pytest.mark.parametrize("shared", [0, 3])
def test_a_gap_that_only_the_drawing_of_raters_made_earns_no_credit(shared):
    runs = [scored(in_panels(seed, shared=shared), panel_means) for seed in range(40)]
    reported, plain = np.array(runs).T
    assert plain.mean() > 0.04 and reported.mean() < 0.012 and np.median(reported) < 0.005


@pytest.mark.parametrize("faces", [[60], range(45, 55), range(100)])
def test_a_few_ratings_across_the_panels_do_not_hide_them(faces):
    across = pd.DataFrame({"image": [f"{n}.jpg" for n in faces], "rater": 20, "rating": 4.0})
    ratings = pd.concat([in_panels(11), across.assign(rater=20 if len(faces) > 1 else 0)])
    reported, plain = scored(ratings, panel_means)
    assert plain > 0.2 and reported < 0.03


def test_a_chance_gap_is_no_cue():
    def is_clear(seed):
        found, means = described(ratings := in_panels(seed)), ratings.groupby("image").rating.mean()
        rng, names = np.random.default_rng(seed), means.index.to_numpy(str)
        half = np.array([int(name[:-4]) >= 50 for name in names])
        splits = enumerate(outer_folds(names, 5, 0))
        folds = [Fold(FoldId(0, number), *split, np.empty(0)) for number, split in splits]
        rows = pd.DataFrame({"image": names, "group": names})
        gaps = partial(Panels.of(found.by_face, found.table).gaps, "warm", rows)
        cues = {"measure": Numbers(["jaw"], (4 * half + rng.normal(size=100))[:, None])}
        trait = Trait(means.to_numpy(), names, folds, gaps)
        return next(trait.correlates(cues, rng.normal(size=(1, 100)), pd.DataFrame()))["clear"]

    assert sum(map(is_clear, range(30))) <= 1


def test_a_real_gap_that_many_raters_measured_keeps_most_of_its_credit():
    reported, plain = scored(in_panels(0, gap=1, raters=100), panel_means)
    assert 0.9 * plain < reported < plain


def test_panels_that_got_their_faces_at_random_cost_a_good_model_next_to_nothing():
    ratings = simulate(0, 200, 100, sds=(0.8, 0.3, 0, 0.7))
    number = ratings.image.str.removesuffix(".jpg").astype(int)
    truth = ratings.groupby("image").rating.mean()
    reported, plain = scored(ratings[number // 10 == ratings.rater // 5], lambda means: truth)
    assert reported == pytest.approx(plain, abs=0.01)


def test_one_rater_for_each_half_leaves_the_whole_gap_to_chance():
    assert scored(in_panels(1, gap=1, raters=1), panel_means)[0] == pytest.approx(0, abs=1e-9)


def test_the_words_say_what_the_panels_share_and_are_silent_about_other_designs():
    def words(ratings):
        return " ".join(about_panels(described(ratings).table))

    assert "2 panels of raters that share no face" in words(in_panels(0))
    assert "2 panels of raters that share few faces" in words(in_panels(0, shared=3))
    everyone = simulate(0, 100, 21).query("rater == 20")
    assert "share few faces or raters" in words(pd.concat([in_panels(0), everyone]))
    alone = simulate(0, 40, 5).assign(rater=lambda rows: rows.index)
    pools = [simulate(seed, 100, 60, seen) for seed in range(5) for seen in (0.06, 0.1, 0.3)]
    dropouts = simulate(1, 100, 25, 0.03).query("rater >= 5")
    assert not any(map(words, [simulate(0), alone, pd.concat([simulate(0, 100, 5), dropouts])]))
    assert not any(map(words, pools))


def test_a_real_gap_between_panels_counts_in_the_share_of_faces():
    truth = (0.25 + 0.25) / (0.25 + 0.25 + 0.49 + 0.64)
    found = pd.DataFrame(
        measures(in_panels(s, gap=1, raters=30)).loc["face_share"] for s in range(60)
    )
    assert found.value.mean() == pytest.approx(truth, abs=0.02)
    assert ((found.low < truth) & (truth < found.high)).mean() >= 0.9
