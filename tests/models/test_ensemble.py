import numpy as np
import pytest

from raytraits.models.ensemble import blend, blend_weights, cross_validated
from raytraits.models.fit import Examples

RNG = np.random.default_rng(0)


def test_independent_errors_are_weighed_by_precision_and_missing_ratings_ignored():
    labels = RNG.normal(4, 1, (5000, 2)).astype(np.float32)
    predictions = np.array([labels + RNG.normal(0, spread, labels.shape) for spread in (1, 2)])
    labels[::3, 0] = np.nan
    assert blend_weights(predictions, labels) == pytest.approx([0.8, 0.2], abs=0.02)


def test_no_weight_is_negative():
    labels, error = RNG.normal(4, 1, (50, 1)), RNG.normal(size=(50, 1))
    assert blend_weights(np.array([labels + error, labels + 2 * error]), labels).tolist() == [1, 0]


def test_the_loss_does_not_reward_weights_that_fit_chance():
    labels = RNG.normal(4, 1, (20, 1)).astype(np.float32)
    predictions = RNG.normal(4, 1, (30, 20, 1)).astype(np.float32)
    seen = np.mean((blend(blend_weights(predictions, labels), predictions) - labels) ** 2)
    faces = Examples(np.arange(20), labels, people=np.arange(20))
    assert np.mean((cross_validated(predictions, faces) - labels) ** 2) > 1.5 * seen
