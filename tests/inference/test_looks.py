"""Whether photos as a whole can be told from the training photos."""

import numpy as np
import pytest
from scipy.stats import chi2

from benchmarks.intervals import SETS, crops_and_people, looks_of
from raytraits.inference.looks import differ_as_a_whole, measure_looks

LOOKS = {"mean": np.zeros(18), "precision": np.eye(18), "limit": np.array([chi2.ppf(0.98, 18)])}


def share_withheld(people, photos_each=1, shift=0.0, calls=200):
    """`shift` is in standard deviations, and a person explains 80% of the variance."""
    rng, withheld = np.random.default_rng(0), 0
    for _ in range(calls):
        own = rng.normal(0, 0.8**0.5, (people, 18)).repeat(photos_each, 0)
        measures = own + rng.normal(shift / 18**0.5, 0.2**0.5, own.shape)
        withheld += differ_as_a_whole(measures, LOOKS)
    return withheld / calls


@pytest.mark.parametrize(("people", "photos_each"), [(1, 1), (3, 1), (2, 2), (10, 5), (100, 10)])
def test_photos_like_the_training_photos_keep_their_intervals(people, photos_each):
    assert share_withheld(people, photos_each) <= 0.04


@pytest.mark.parametrize(("people", "shift"), [(1, 8), (10, 4), (100, 2.5)])
def test_more_photos_reveal_a_smaller_shift(people, shift):
    assert share_withheld(people, shift=shift) >= 0.95


def test_a_trivial_shift_does_not_count_however_many_photos_show_it():
    assert share_withheld(200_000, shift=1, calls=1) == 0


@pytest.mark.parametrize(("foreign", "expected"), [(50, False), (250, True)])
def test_a_mixed_folder_differs_once_a_large_part_of_it_does(foreign, expected):
    measures = np.random.default_rng(0).normal(size=(1000, 18))
    measures[:foreign, 0] += 20
    assert differ_as_a_whole(measures, LOOKS) == expected


def test_half_of_a_real_set_is_like_its_other_half_and_unlike_other_labs(real_data):
    sets = {n: crops_and_people(sorted(real_data.glob(files))[:220]) for n, files in SETS.items()}
    measures = {name: measure_looks(crops) for name, (crops, _) in sets.items()}
    for name, (crops, people) in sets.items():
        half = people % 2 == 0
        looks = looks_of(crops[half], people[half])
        given = measures | {name: measures[name][~half]}
        assert [n for n, one in given.items() if not differ_as_a_whole(one, looks)] == [name]
