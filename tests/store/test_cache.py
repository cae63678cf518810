from collections import defaultdict
from dataclasses import fields, replace

import numpy as np
import pytest

from raytraits.models.cnn import Cnn
from raytraits.models.families import RidgeShape
from raytraits.models.fit import Examples, Outcome
from raytraits.models.readings import Embedding, Encoder, Measures
from raytraits.models.settings import Settings
from raytraits.models.training.loop import train
from raytraits.store import fits
from raytraits.store.cache import Cache
from raytraits.store.fits import FitStore, JobFactory, embedding_method
from tests.toys import assert_same_weights, toy_faces, toy_fit

IMAGES, LABELS = toy_faces()
DIGESTS = np.arange(len(IMAGES))
FACTORY = JobFactory(defaultdict(lambda: DIGESTS), "cpu", 1)
FIT = toy_fit(LABELS, patience=3)


def key(fit=FIT, context=FACTORY, parent=None):
    return context.job(fit, parent, keeps_model=True).key


def test_every_input_of_a_fit_changes_its_key():
    def other(value):
        return "other" if isinstance(value, str) else value + 1

    def variants(section, kind):
        return [replace(section, **{f.name: other(getattr(section, f.name))}) for f in fields(kind)]

    rows, labels = FIT.training.rows, FIT.training.labels
    changes = {
        "shape": variants(FIT.shape, Cnn),
        "settings": variants(FIT.settings, Settings),
        "task": ["classification"],
        "outputs": [("green", "red")],
        "seed": [1],
        "training": [
            Examples(rows + 1, labels),
            Examples(rows, labels + 1),
            Examples(rows, labels, labels[:, 0]),
            Examples(rows, labels, people=rows),
            Examples(rows, labels, sets=rows),
        ],
        "validation": [None, FIT.training],
        "leaves_people_out": [True],
        "stop_after": [2],
        "prune_above": [(1.0,)],
    }
    assert {*changes, "precision"} == {field.name for field in fields(FIT)}
    keys = [key(replace(FIT, **{name: value})) for name in changes for value in changes[name]]
    contexts = [{"device": "cuda"}, {"workers": 2}, {"digests": {FIT.shape.reads: DIGESTS + 1}}]
    keys += [key(context=replace(FACTORY, **change)) for change in contexts]
    keys += [key(), key(parent="a stage")]
    keys += [FACTORY.job(FIT, None, True, predicts=rows[:count]).key for count in (1, 2)]
    assert len(set(keys)) == len(keys)


def test_a_photo_that_the_fit_does_not_use_changes_no_key():
    shifted = {
        name: replace(part, rows=part.rows + 1)
        for name, part in vars(FIT).items()
        if isinstance(part, Examples)
    }
    context = replace(FACTORY, digests={FIT.shape.reads: np.r_[999, DIGESTS]})
    assert key(replace(FIT, **shifted), context) == key()


def test_outcomes_come_back_whole_but_crashes_are_not_stored(tmp_path):
    store, outcome = FitStore(Cache(tmp_path)), train(FIT, IMAGES)
    outcome = replace(outcome, predictions=LABELS)
    store.save_outcome("good", outcome)
    store.save_outcome("bad", Outcome("failed", "out of memory"))
    stored = store.outcome("good")
    assert replace(stored, model=None) == replace(outcome, model=None)
    assert_same_weights(stored.model, outcome.model)
    np.testing.assert_array_equal(stored.predictions, LABELS)
    assert store.outcome("bad") is None


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-9] + b"x" + b[-8:]]
)
def test_a_damaged_entry_counts_as_missing(tmp_path, damage):
    cache = Cache(tmp_path)
    cache.write("fits", "abc", {"loss": 1}, {"weights": np.ones(9)})
    path = cache.path("fits", "abc")
    path.write_bytes(damage(path.read_bytes()))
    assert cache.read("fits", "abc") is None


def test_a_key_holds_only_what_decides_the_numbers(monkeypatch):
    encoder = Encoder("a/b", "revision", "checksum", 8)
    embedding = Embedding(encoder, ("wide",))
    ridge = replace(FIT, shape=RidgeShape(embedding))
    before = embedding_method(embedding, "cpu"), key(ridge), key()

    moved = replace(embedding, encoder=replace(encoder, name="/a/folder", revision=None))
    assert embedding_method(moved, "cpu") == before[0] != embedding_method(embedding, "cuda")
    assert key(ridge, replace(FACTORY, workers=2, device="cuda")) == before[1]
    with monkeypatch.context() as patch:
        patch.setattr(fits, "METHOD_VERSION", 99)
        assert embedding_method(embedding, "cpu") == before[0] and key(ridge) != before[1]
    with monkeypatch.context() as patch:
        patch.setattr(RidgeShape, "version", 99)
        assert key(ridge) != before[1] and key() == before[2]
    real = fits._version
    monkeypatch.setattr(
        fits, "_version", lambda name: "9" if name == "transformers" else real(name)
    )
    assert (key(ridge), key()) == before[1:] and embedding_method(embedding, "cpu") != before[0]


def test_the_precision_is_in_the_keys_of_what_it_changes_and_of_nothing_else(monkeypatch):
    reading = Embedding(Encoder("a/b", None, "checksum", 8), ("wide",))
    cnn, ridge = set(), set()
    for precision in ("float32", "bfloat16"):
        monkeypatch.setenv("RAYTRAITS_PRECISION", precision)
        assert FACTORY.job(FIT, None, True).fit.precision == precision
        cnn.add(key())
        ridge.add(key(replace(FIT, shape=RidgeShape(Measures()))))
    assert (len(cnn), len(ridge)) == (2, 1)
    halved = replace(reading, precision="bfloat16")
    assert embedding_method(reading, "cpu") != embedding_method(halved, "cpu")
