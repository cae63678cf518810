"""A study whose traits have different scales, or none, or come from choices."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

import raytraits
from raytraits.data.drawn.dataset import draw_dataset
from raytraits.reporting.methods import methods
from raytraits.study.dataset import Drawn

OWN = {"age": (20, 9), "slider": (-100 / 6, 100 / 6), "item": (0, 1)}  # from 1-7: zero and step
SCALES = {"age": "unbounded", "slider": [0, 100], "item": [1, 7]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("units")
    draw_dataset(folder / "photos", "main", Drawn(people=40), (1, 7))
    table = pd.read_csv(folder / "photos/ratings.csv")
    own = {name: zero + step * table.dominance for name, (zero, step) in OWN.items()}
    table.assign(**own).round(6).to_csv(folder / "means.csv", index=False)
    return folder


def tuned(folder, name, **keys):
    faces = {"images": "photos", "one_photo_per_person": True} | keys
    study = {"target": "main", "datasets": {"main": faces}, "models": ["landmarks"], "trials": 0}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(study | {"folds": 3}))
    return raytraits.tune(folder / f"{name}.yaml", out=folder / "runs", quiet=True)


@pytest.fixture(scope="module")
def results(folder):
    keys = {"ratings": "means.csv", "image_column": "image", "traits": list(SCALES)}
    return tuned(folder, "own", scale=SCALES, **keys)


def test_ratings_predictions_and_errors_are_in_each_traits_own_units(results, folder):
    table = pd.read_csv(folder / "means.csv").set_index("image")
    rows = results.predictions.query("model == 'landmarks'").pivot(index="image", columns="trait")
    scores = results.scores.query("model == 'landmarks'").set_index(["metric", "trait"]).value
    for trait, (zero, step) in OWN.items():
        assert list(results.faces[trait]) == pytest.approx(list(table[trait]))
        assert list(rows.rating[trait]) == pytest.approx(list(table[trait]))
        same = zero + step * rows.prediction["item"]
        assert list(rows.prediction[trait]) == pytest.approx(list(same), abs=0.05 * step)
        assert scores["mae", trait] == pytest.approx(step * scores["mae", "item"], rel=0.02)
    assert ("r2", "mean") in scores and ("mae", "mean") not in scores and "euclidean" not in scores


def test_the_methods_and_the_papers_figures_name_their_scales(results):
    for words in ("of age had no fixed scale", "of slider were on a scale from 0 to 100."):
        assert words in methods(results)
    distances = (
        pd.read_csv(results.folder / "figures/distance-by-fold.csv")
        .groupby("trait")
        .distance.mean()
    )
    assert distances["slider"] == pytest.approx(distances["item"], rel=0.02)


def test_a_stored_model_predicts_in_those_units_and_says_so(results, folder):
    rated = raytraits.predict(results.folder, folder / "photos", quiet=True).dropna(
        subset="perceived_age"
    )
    for trait, (zero, step) in OWN.items():
        same = zero + step * rated.perceived_item
        assert list(rated[f"perceived_{trait}"]) == pytest.approx(list(same), abs=0.05 * step)
        assert (rated[f"perceived_{trait}_high"] > rated[f"perceived_{trait}"]).all()
    assert rated.note.str.contains("0 to 100 for slider").all()


def test_another_sets_ratings_are_judged_on_the_models_scale(results, folder):
    draw_dataset(folder / "others", "others", Drawn(people=20), (0, 10))
    others = {"images": "others", "ratings": "others/ratings.csv", "scale": [0, 10]}
    overrides = {f"datasets.main.{key}": value for key, value in others.items()}
    overrides["datasets.main.traits"] = {"slider": "dominance", "age": "dominance"}
    found = raytraits.evaluate(
        results.folder, folder / "own.yaml", out=folder / "runs", overrides=overrides, quiet=True
    )
    given = pd.read_csv(folder / "others/ratings.csv").dominance
    assert list(found.predictions.rated_slider) == pytest.approx(list(10 * given))
    assert set(found.scores.query("metric == 'mae'").rated) == {"slider"}


def test_choices_give_scores_a_reliability_and_methods(folder):
    truth, rng = (
        pd.read_csv(folder / "means.csv").set_index("image").dominance,
        np.random.default_rng(0),
    )
    pairs = np.array([rng.choice(truth.index, 2, replace=False) for _ in range(800)])
    first = np.diff(truth[pairs.ravel()].to_numpy().reshape(-1, 2))[:, 0] < rng.logistic(size=800)
    table = {"l": pairs[:, 0], "r": pairs[:, 1], "key": np.where(first, "f", "j")}
    marks = {
        "WorkerId": np.arange(800) % 8,
        "AssignmentStatus": ["Rejected"] * 3 + ["Approved"] * 797,
    }
    pd.DataFrame(table | marks).to_csv(folder / "pairs.csv", index=False)
    keys = {"shown": ["l", "r"], "traits": {"bossy": "key"}, "answers": {"f": 1, "j": 2}}
    results = tuned(folder, "pairs", ratings="pairs.csv", **keys)
    r = results.faces.set_index("image").bossy.corr(truth)
    (reliability,) = results.raters.value
    assert r > 0.85 and reliability == pytest.approx(r**2, abs=0.12)
    assert "Bradley and Terry" in methods(results) and "marked 3 rows as rejected" in methods(
        results
    )
    assert not json.loads((results.folder / "provenance.json").read_text())["scales"]["bossy"][
        "bounded"
    ]
