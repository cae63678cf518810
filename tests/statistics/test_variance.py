import numpy as np
import pandas as pd
import pytest

from tests.ratings import described, measures

FACES = 60
# Each gives the raters of a face, with a rater twice if they saw it twice.
DESIGNS = {
    "crossed": lambda face, rng: range(4),
    "nested": lambda face, rng: range(4 * face, 4 * face + 4),
    "a panel for every five faces": lambda face, rng: range(face // 5 * 4, face // 5 * 4 + 4),
    "some of a pool": lambda face, rng: rng.choice(10, rng.integers(1, 7), replace=False),
    "a chain": lambda face, rng: range(face, face + 3),
    "a panel and visitors": lambda face, rng: [0, 1, *range(9 * face + 2, 9 * face + 2 + face % 4)],
    "crossed, twice": lambda face, rng: [0, 1, 2] * 2,
    "nested, twice": lambda face, rng: [*range(3 * face, 3 * face + 3)] * 2,
    "a pool, some again": lambda face, rng: rng.choice(6, 6),
}


def simulate(design, rng, faces=FACES):
    """The ratings, and the faces' true means."""
    image, rater = np.array([(f, r) for f in range(faces) for r in design(f, rng)]).T
    truth, habits = rng.normal(4, 1, faces), rng.normal(0, 1.2, rater.max() + 1)
    tastes = rng.normal(0, 0.9, (faces, len(habits)))
    rating = truth[image] + habits[rater] + tastes[image, rater] + rng.normal(0, 0.7, len(image))
    return pd.DataFrame({"image": image, "rater": rater, "rating": rating}), truth


def noise_of_means(ratings):
    return described(ratings).by_face["noise:warm"]


def ceiling(ratings):
    found = measures(ratings).value.reliability
    means = ratings.groupby("image").rating.mean()
    assert found == pytest.approx(1 - noise_of_means(ratings).mean() / means.var(), abs=1e-5)
    return found


@pytest.mark.parametrize("name", DESIGNS)
def test_the_ceiling_is_the_share_of_the_means_variance_that_is_true(name):
    rng, estimated, true, whole = np.random.default_rng(0), 0, 0, 0
    for _ in range(20):
        ratings, truth = simulate(DESIGNS[name], rng, 300)
        means, noise = ratings.groupby("image").rating.mean(), noise_of_means(ratings)
        assert (noise >= 0).all()
        estimated += noise.mean()
        true += (means - truth).var()
        whole += means.var()
    assert 1 - estimated / whole == pytest.approx(1 - true / whole, abs=0.025)


@pytest.mark.parametrize("times", [1, 2])
def test_a_complete_design_gives_icc_c_k(times):
    ratings, _ = simulate(lambda face, rng: [0, 1, 2, 3, 4] * times, np.random.default_rng(1), 12)
    covariance = ratings.pivot_table("rating", "image", "rater").cov().to_numpy()
    cronbachs_alpha = 5 / 4 * (1 - covariance.trace() / covariance.sum())
    assert ceiling(ratings) == pytest.approx(cronbachs_alpha, abs=1e-6)


def test_raters_who_saw_one_face_each_give_icc_1_k():
    ratings, _ = simulate(DESIGNS["nested"], np.random.default_rng(2))
    np.testing.assert_allclose(
        noise_of_means(ratings), ratings.groupby("image").rating.var() / 4, atol=1e-8
    )


def test_a_copied_answer_is_no_second_opinion():
    ratings, _ = simulate(DESIGNS["some of a pool"], np.random.default_rng(3))
    assert ceiling(pd.concat([ratings, ratings])) == pytest.approx(ceiling(ratings), abs=1e-5)


@pytest.mark.parametrize("design", [lambda face, rng: [0, 0], lambda face, rng: [face]])
def test_one_rater_for_each_face_tells_nothing(design):
    assert noise_of_means(simulate(design, np.random.default_rng(5))[0]).isna().all()
