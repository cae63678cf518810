"""A model recognises copies of its training photos, and no face can be drawn from what it keeps."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raytraits
from benchmarks.copies import CHANGES, patches, redrawn, share_redrawn
from raytraits.data.faces.copies import FACE, WHOLE, fingerprints
from raytraits.inference.bundle import TRAINING_SET, read_arrays
from raytraits.inference.training_set import TrainingSet, write_training_set
from tests.data.faces.test_copies import drawn, read
from tests.formats.archives import as_released

LOOKS = {"mean": np.zeros(18), "precision": np.eye(18), "limit": np.ones(1)}


@pytest.fixture(scope="module")
def photos():
    return drawn(200)


@pytest.fixture(scope="module")
def every(photos):
    return patches(photos)


def stored(folder, **sets):
    write_training_set(folder, {name: fingerprints(own) for name, own in sets.items()}, LOOKS, "")
    return TrainingSet(folder, list(sets), 2)


def test_copies_are_recognised_and_other_people_are_not(photos, every, tmp_path):
    training = stored(tmp_path, main=every[:100])
    assert list(training.holds(every)) == [True] * 100 + [False] * 100
    for name, change in CHANGES.items():
        assert training.holds(patches(map(change, photos[:20]))).sum() >= 18, name


def test_only_the_arms_own_data_sets_count_however_small(every, tmp_path):
    stored(tmp_path, main=every[:1], source=every[1:3], unused=every[3:5], empty=every[:0])
    found = TrainingSet(tmp_path, ["main", "source", "empty"], 2).holds(every[:6])
    assert list(found) == [True] * 3 + [False] * 3


def test_a_photo_is_recognised_if_its_face_was_found_only_once(every, tmp_path):
    faceless = every[:8].copy()
    faceless[:, FACE] = 0
    expected = [True] * 4 + [False] * 4
    assert list(stored(tmp_path, main=faceless[:4]).holds(every[:8])) == expected
    assert list(stored(tmp_path, main=every[:4]).holds(faceless)) == expected


def test_the_file_holds_only_codes_in_an_order_that_tells_nothing(every, tmp_path):
    stored(tmp_path / "a", main=every)
    stored(tmp_path / "b", main=every[::-1])
    one, other = (tmp_path / name / TRAINING_SET for name in "ab")
    assert one.read_bytes() == other.read_bytes()
    arrays, _ = read_arrays(one)
    assert set(arrays) == {*LOOKS, "codes/main", "limits/main"}
    assert set(arrays["codes/main"].ravel().tolist()) <= set(range(33))


def shares(every, people, view):
    truth, guesses, _, _ = redrawn(every, people, view)
    return {method: share_redrawn(truth, guess) for method, guess in guesses.items()}


def test_drawn_faces_can_be_redrawn_from_fingerprints_but_not_from_codes(every):
    # Drawn faces are nearly copies of each other, so blotches make them differ as real ones do.
    blotches = np.random.default_rng(0).normal(0, 25, (len(every), 2, 10, 10))
    varied = (every + blotches.repeat(4, 2).repeat(4, 3)).clip(1, 255).astype(np.uint8)
    found = shares(varied, np.arange(len(every)), FACE)
    assert found["fingerprint, linear"] > 0.15
    assert max(share for method, share in found.items() if "code" in method) < 0.02


@pytest.mark.parametrize("view", [FACE, WHOLE])
def test_real_faces_cannot_be_redrawn_even_by_guessing_the_lost_multiples(real_data, view):
    found = shares(patches(read(real_data / "omi")[:300]), np.arange(300), view)
    assert found["fingerprint, linear"] > 0.15
    assert max(share for method, share in found.items() if "code" in method) < 0.02


def test_a_model_that_stored_fingerprints_predicts_as_it_did(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "formats" / "release-0.3.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    results = tmp_path / "runs" / "borrowing"
    for encoder in tmp_path.glob("tiny-*"):
        (results / "models" / "encoders").mkdir(exist_ok=True)
        encoder.rename(results / "models" / "encoders" / encoder.name)
    expected = pd.read_csv(tmp_path / "expected.csv").query("arm == 'kernel-regression-borrowed'")
    rated = raytraits.predict(results, tmp_path / "new", arm=expected.arm.iloc[0], quiet=True)
    assert list(rated.in_training) == [True, False, False, False]
    expected = expected.drop(columns="arm").reset_index(drop=True)
    pd.testing.assert_frame_equal(as_released(rated)[list(expected)], expected, atol=2e-5, rtol=0)
