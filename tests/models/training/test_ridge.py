import numpy as np
import pytest
from sklearn.metrics import log_loss, r2_score

from raytraits.models.families import RidgeShape
from raytraits.models.fit import Examples, Fit, Outcome, face_losses
from raytraits.models.readings import Measures
from raytraits.models.settings import KernelSettings, LayerSettings, RidgeSettings
from raytraits.models.training import features, ridge
from tests.toys import predict

TRAINING, TEST = np.arange(40), np.arange(40, 400)
PEOPLE = np.r_[np.arange(30) // 3, np.arange(10, 20)]


def faces(width, noise=0.3):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(400, 2))
    inputs = causes @ rng.normal(size=(2, width)) + rng.normal(3, 1, (400, width))
    labels = 4 + 0.5 * causes + noise * rng.normal(size=(400, 2))
    return inputs.astype(np.float32), labels.astype(np.float32)


def solved(inputs, labels, settings, task="regression", people=PEOPLE, parent=None):
    """The model, with its loss on the test faces."""
    training = Examples(TRAINING, labels[TRAINING], people=people)
    fit = Fit(RidgeShape(Measures()), task, ("a", "b"), settings, 0, training)
    model = ridge.fit_head(fit, inputs, parent).model
    loss = face_losses(task, predict(model, inputs, TEST), labels[TEST]).mean()
    return Outcome("complete", validation_loss=(loss,), model=model)


def lab(seed, count=400):
    """Embeddings and ratings from a lab with a backdrop and a use of the scale of its own."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    causes = rng.normal(size=(count, 60))
    inputs = causes @ world.normal(size=(60, 200)) + rng.normal(size=(count, 200))
    impressions = causes @ world.normal(size=(60, 2)) / 60**0.5 + rng.normal(0, 0.3, (count, 2))
    labels = rng.uniform(3.5, 4.5) + rng.uniform(0.3, 0.7) * impressions
    return (inputs + rng.normal(0, 5, 200)).astype("f").reshape(count, 1, 1, 200), labels.astype(
        "f"
    )


def stage(inputs, labels, settings, names=("a", "b"), parent=None, sets=None):
    rows = np.arange(len(labels))
    source = Examples(rows, labels, people=rows, sets=0 * rows if sets is None else sets)
    fit = Fit(RidgeShape(Measures()), "regression", names, settings, 0, source)
    return ridge.fit_stage(fit, inputs, parent).model


def r2_after(parent, settings, seed=1):
    inputs, labels = lab(seed)
    model = solved(inputs, labels, settings, people=TRAINING, parent=parent).model
    return r2_score(labels[TEST], predict(model, inputs, TEST))


HEADS = pytest.mark.parametrize("settings", [LayerSettings(), KernelSettings()])


@HEADS
def test_a_head_borrows_a_trait_across_labs_even_under_another_name(settings):
    same, other = (stage(*lab(2), settings, names) for names in (("a", "b"), ("x", "y")))
    assert r2_after(None, settings) < 0.5
    assert min(r2_after(same, settings), r2_after(other, settings)) > 0.7


@HEADS
def test_a_source_with_shuffled_ratings_costs_next_to_nothing(settings):
    inputs, labels = lab(2)
    costs = [
        r2_after(None, settings, seed) - r2_after(shuffled, settings, seed)
        for seed in range(3, 23)
        for shuffled in [stage(inputs, np.random.default_rng(seed).permutation(labels), settings)]
    ]
    assert np.mean(costs) < 0.01


def test_yes_or_no_attributes_help_a_classifier():
    (inputs, labels), (theirs, rated) = lab(1), lab(2)
    parent = stage(theirs, (rated > rated.mean(0)).astype("f"), KernelSettings(), ("x", "y"))
    classes = (labels > labels.mean(0)).astype("f")
    alone, helped = (
        solved(inputs, classes, KernelSettings(), "classification", parent=one).best_loss
        for one in (None, parent)
    )
    assert helped < alone - 0.1


def test_a_later_stage_keeps_the_traits_that_it_does_not_rate():
    (inputs, labels), (theirs, rated), settings = lab(2), lab(3, 30), KernelSettings()
    first = stage(inputs, labels, settings)
    second = stage(theirs, np.c_[np.full(30, np.nan), rated[:, 1]], settings, parent=first)
    assert second.outputs == ("b", "a")
    assert (second.weights["weights"][:, 1] == first.weights["weights"][:, 0]).all()
    assert r2_after(second, settings) > 0.7


def test_sets_that_are_pooled_keep_their_own_offset_and_scale():
    (inputs, labels), (theirs, rated) = lab(2, 200), lab(3, 200)
    sets, settings = np.arange(400) // 200, KernelSettings()
    alike, shifted = (
        stage(np.r_[inputs, theirs + shift], np.r_[labels, own], settings, sets=sets)
        for shift, own in ((0, rated), (np.float32(2), rated / 2 + 3))
    )
    np.testing.assert_allclose(alike.weights["weights"], shifted.weights["weights"], atol=1e-3)
    assert r2_after(alike, settings) > 0.7


def test_a_large_source_is_fitted_in_parts(monkeypatch):
    inputs, labels = lab(2, 1200)
    whole = r2_after(stage(inputs, labels, KernelSettings()), KernelSettings())
    monkeypatch.setattr(ridge, "FACES_PER_PART", 400)
    parts = r2_after(stage(inputs, labels, KernelSettings()), KernelSettings())
    assert parts != whole and parts == pytest.approx(whole, abs=0.02)


def test_hashed_products_give_the_squared_cosine():
    values = features.of_length_one(faces(7680)[0][:20])
    products = features.hashed_products(values)
    np.testing.assert_allclose(products @ products.T, (values @ values.T) ** 2, atol=0.04)


def test_the_kernel_head_learns_a_curve_and_stores_nothing_for_each_face():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(400, 1, 1, 4)).astype("f")
    labels = 4 + (inputs[:, 0, 0, :2] * inputs[:, 0, 0, 2:]).clip(-1, 1)
    straight, curved = (solved(inputs, labels, one) for one in (LayerSettings(), KernelSettings()))
    assert curved.best_loss < 0.6 * straight.best_loss
    assert all(len(TRAINING) not in one.shape for one in curved.model.weights.values())


def test_other_photos_of_a_person_do_not_fool_the_penalty():
    rng, person = np.random.default_rng(0), np.arange(400) // 4
    inputs = (rng.normal(size=(100, 30))[person] + 0.05 * rng.normal(size=(400, 30))).astype("f")
    labels = rng.normal(4, 1, (100, 2))[person].astype("f")
    rows, losses = np.arange(160), []
    for people in person[rows], rows:
        training = Examples(rows, labels[rows], people=people)
        fit = Fit(RidgeShape(Measures()), "regression", ("a", "b"), RidgeSettings(), 0, training)
        model = ridge.fit_head(fit, inputs, None).model
        losses.append(np.mean((predict(model, inputs, np.arange(160, 400)) - labels[160:]) ** 2))
    assert losses[0] < 1.15 * labels[160:].var() < 0.6 * losses[1]


def test_a_stronger_penalty_does_not_flatten_the_probabilities():
    inputs, labels = faces(20)
    classes = (labels > 4).astype(np.float32)
    fits = [solved(inputs, classes, RidgeSettings(factor), "classification") for factor in (1, 4)]
    plain, strong = (predict(fit.model, inputs, TEST).std() for fit in fits)
    assert strong == pytest.approx(plain, rel=0.15)


@pytest.mark.parametrize(("noise", "most"), [(0.2, 0.55), (50, 0.8)])
def test_classifiers_give_usable_probabilities(noise, most):
    inputs, labels = faces(20, noise)
    classes = (labels > 4).astype(np.float32)
    outcome = solved(inputs, classes, RidgeSettings(), "classification")
    loss = log_loss(classes[TEST].ravel(), predict(outcome.model, inputs, TEST).ravel())
    assert loss == pytest.approx(outcome.best_loss, abs=1e-4) and loss < most


def test_a_face_without_measures_gets_about_the_mean_and_constants_count_for_nothing():
    inputs, labels = faces(6)
    inputs[[3, 50]], inputs[:40, 0], inputs[:, 1] = np.nan, 0.1, np.nan
    guesses = predict(solved(inputs, labels, RidgeSettings()).model, inputs, np.arange(400))
    np.testing.assert_allclose(guesses[50], labels[TRAINING].mean(0), atol=5e-3)
    assert np.abs(guesses - 4).max() < 2.5


def test_only_the_top_layers_are_read():
    inputs, labels = faces(12)
    shaped = inputs.reshape(400, 1, 3, 4)
    changed = shaped.copy()
    changed[:, :, 2] = 0
    for top_layers, same in ((1, True), (2, False)):
        losses = [
            solved(x, labels, LayerSettings(1, top_layers)).best_loss for x in (shaped, changed)
        ]
        assert (losses[0] == losses[1]) == same


@HEADS
def test_the_average_of_the_folds_heads_predicts_as_they_do_together(settings):
    (inputs, labels), parent, heads = lab(1), stage(*lab(2), settings), []
    for fold in range(5):
        rows = np.flatnonzero(np.arange(100) % 5 != fold)
        fit = Fit(
            RidgeShape(Measures()),
            "regression",
            ("a", "b"),
            settings,
            0,
            Examples(rows, labels[rows]),
        )
        heads.append(ridge.fit_head(fit, inputs, parent).model)
    ((merged, share),), new = ridge.merge(heads), np.arange(100, 400)
    together = np.mean([predict(head, inputs, new) for head in heads], 0)
    assert share == 1 and (predict(merged, inputs, new) - together).std() < 0.03 * together.std()


def test_a_measure_that_hardly_varies_in_the_source_swamps_nothing():
    (inputs, labels), settings = lab(2), LayerSettings()
    grey = inputs * np.where(np.arange(200) < 5, 1e-3, 1).astype("f")
    plain, with_grey = (r2_after(stage(one, labels, settings), settings) for one in (inputs, grey))
    assert with_grey == pytest.approx(plain, abs=0.01)


def test_a_classifiers_trial_is_calibrated_without_the_person_whom_it_predicts():
    _, labels = faces(20)
    classes, found = (labels[TRAINING] > 4).astype("f"), []
    for own in (0, 1):
        classes[35] = own
        scores = np.linspace(-1, 1, 80).reshape(40, 2) + (labels[TRAINING] > 4)
        found.append(np.array(ridge._to_logits(scores, classes, PEOPLE)))
    np.testing.assert_allclose(found[0][:, 35], found[1][:, 35])
    assert not np.allclose(found[0][:, 0], found[1][:, 0])
