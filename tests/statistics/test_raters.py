import numpy as np
import pandas as pd
import pytest

from raytraits.statistics import variance
from raytraits.statistics.raters import describe_raters
from tests.ratings import described, measures, simulate

SHARES = ["face_share", "rater_share", "residual_share"]
WITH_TASTE = ["face_share", "rater_share", "face_by_rater_share", "residual_share"]


def test_a_complete_design_gives_what_r_gives():
    """From lme4 2.0.6, and from ICC and alpha of psych 2.6.1."""
    found = measures(simulate(1)).value
    assert list(found[SHARES]) == pytest.approx([0.27564, 0.19411, 0.53025], abs=1e-5)
    iccs = found[["icc_single", "icc_mean", "alpha", "reliability"]]
    assert list(iccs) == pytest.approx([0.275636, 0.883862, 0.912254, 0.912254], abs=1e-6)
    repeated = measures(simulate(3, times=2)).value[WITH_TASTE]
    assert list(repeated) == pytest.approx([0.39939, 0.24523, 0.12549, 0.22989], abs=2e-5)


def test_incomplete_designs_come_close_to_the_reml_estimates_of_lme4():
    found = measures(simulate(2, 60, 80, 0.3)).value
    assert list(found[SHARES]) == pytest.approx([0.36907, 0.17423, 0.4567], abs=0.015)
    assert "face_by_rater_share" not in found
    found = measures(simulate(4, 60, 80, 0.3, 2).sample(frac=0.8, random_state=0)).value
    assert list(found[WITH_TASTE]) == pytest.approx([0.35777, 0.22288, 0.13643, 0.28292], abs=0.015)


def test_unknown_raters_and_raters_of_one_face_get_the_one_way_iccs_of_psych():
    ratings = simulate(1)
    for found in measures(ratings, known=False), measures(ratings.assign(rater=ratings.index)):
        iccs = found.value[["face_share", "icc_single", "icc_mean", "reliability"]]
        assert list(iccs) == pytest.approx([0.268537, 0.268537, 0.880131, 0.880131], abs=1e-6)
        assert "rater_share" not in found.index and "alpha" not in found.index


def test_the_raters_needed_reach_the_reliability_and_one_fewer_does_not():
    found = measures(simulate(1)).value
    single = 0.342029  # ICC(3,1) of psych
    for target in (0.8, 0.9):
        counts = found[f"raters_for_{target}"] - np.array([1, 0])
        fewer, enough = counts * single / (1 + (counts - 1) * single)
        assert fewer < target <= enough


def test_the_jackknife_equals_leaving_each_person_and_rater_out():
    cells = simulate(5, 12, 6).assign(image=lambda t: pd.factorize(t.image)[0], times=1, squares=0)
    cells["person"] = cells.image // 2
    parts = variance.two_way(cells)
    rests = [cells[cells[unit] != n] for unit in ("person", "rater") for n in range(6)]
    for name in ("face", "rater", "rest"):
        expected = [getattr(variance.two_way(rest), name)[0] for rest in (cells, *rests)]
        np.testing.assert_allclose(getattr(parts, name), expected)


def test_the_intervals_cover_the_true_shares_and_are_not_wide():
    truth = pd.Series([0.64, 0.36, 0.74], SHARES) / 1.74
    found = [measures(simulate(seed, 40, 40, 0.5)).loc[SHARES] for seed in range(40)]
    assert np.mean([(one.low < truth) & (truth < one.high) for one in found]) > 0.92
    assert np.mean([one.high - one.low for one in found]) < 0.24


def test_neither_the_order_of_rows_nor_the_raters_numbers_change_anything():
    ratings = simulate(2, seen=0.6)
    shuffled = ratings.assign(rater=100 - ratings.rater).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(measures(ratings), measures(shuffled), atol=2e-6)


def test_dropped_photos_do_not_count():
    ratings, faces = simulate(1), pd.DataFrame({"person": [*"abcdef"]})
    faces.index = [f"{number}.jpg" for number in range(6)]
    found = describe_raters(["warm"], faces, {"warm": ratings}).table
    expected = described(ratings[ratings.image.isin(faces.index)]).table
    pd.testing.assert_frame_equal(found, expected)


def test_constant_and_contrary_raters_are_listed_and_stay_in():
    ratings = simulate(1, sds=(1, 0.5, 0.2, 0.2))
    ratings.loc[ratings.rater == 3, "rating"] = 4
    ratings.loc[ratings.rater == 7, "rating"] = 8 - ratings.rating
    unusual = described(ratings).unusual
    assert dict(zip(unusual.rater, unusual.reason, strict=True)) == {
        3: "always the same answer",
        7: "disagrees with the others",
    }
    counts = measures(ratings).value[["raters", "constant_raters", "disagreeing_raters"]]
    assert list(counts) == [20, 1, 1]


def test_groups_get_their_own_reliability_and_their_agreement():
    first, second = simulate(1, 200, 10), simulate(2, 200, 10)
    second["rating"] += first.groupby("image").rating.transform("mean")
    few = simulate(3, 200, 4)
    parts = {"a": first, "b": second, "a few": few}
    ratings = pd.concat(
        part.assign(rater=part.rater + 10 * number, **{"group:lab": name})
        for number, (name, part) in enumerate(parts.items())
    )
    found = measures(ratings, "lab: a")
    pd.testing.assert_frame_equal(found[:-2], measures(first)[:-2])
    means = [part.groupby("image").rating.mean() for part in (first, second)]
    observed = means[0].corr(means[1])
    limit = (found.value.reliability * measures(second).value.reliability) ** 0.5
    assert found.value["correlation:b"] == pytest.approx(observed, abs=1e-5)
    assert found.value["corrected_correlation:b"] == pytest.approx(observed / limit, abs=1e-5)
    stored = described(ratings).group_means
    assert set(stored.group) == {"lab: a", "lab: b"}  # four raters could be recognised
    np.testing.assert_allclose(stored.rating[stored.group == "lab: b"], means[1], atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("ratings", "face_share"),
    [
        (simulate(1, sds=(1, 0, 0, 0)), 1),
        (simulate(1, sds=(0, 0, 0, 0)), None),
        (simulate(2, sds=(0, 1, 0, 1)), 0),
        (simulate(1, raters=1), None),
        (simulate(1, raters=2, sds=(1, 0, 0, 0.01)), 1),
        (simulate(1, faces=2), None),
    ],
)
def test_extreme_designs_give_a_share_in_range_or_none(ratings, face_share):
    found = measures(ratings)
    assert found.value.get("face_share") == (face_share and pytest.approx(face_share, abs=0.01))
    shares = found.filter(like="share", axis=0)
    assert not ((shares < 0) | (shares > 1)).any(axis=None)
