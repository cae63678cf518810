"""One study with every kind of model."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import raytraits
from tests.encoders import small_copy
from tests.studies import TASKS, edit_ratings, mlflow_runs, stored, write_study

DINO = {"encoder": "dino", "crops": ["tight"]}
PLAIN = {"regimes": ["baseline"]}
MODELS = {
    "encoder": DINO | {"regimes": ["tuned"]},
    "neural": DINO | {"kind": "encoder", "head": "neural", "hidden_units": 16},
    "finetune": {
        "encoder": "dino",
        "top_blocks": 1,
        "regimes": ["tuned"],
        "training": {"epochs": 1},
    },
    "landmarks": PLAIN,
    "ensemble": {},
}
ONE_TASK = {"tasks": ["regression"]}
REGIMES = {
    "baseline": [],
    "transfer": ONE_TASK | {"stages": ["tags"]},
    "tuned": ONE_TASK | {"stages": [{"datasets": "rated", "pretraining": {"epochs": 1}}]},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    small_copy(folder / "dino", 28)
    models = MODELS | {"neural": MODELS["neural"] | {"regimes": ["baseline", "transfer"]}}
    path = write_study(
        folder,
        models=models,
        regimes=REGIMES,
        tasks=TASKS,
        folds=2,
        pretraining={"epochs": 3, "workers": 2},
        trials=2,
        cnn=None,
    )
    path.write_text(path.read_text().replace("cnn: null\n", ""))
    return path


@pytest.fixture(scope="module")
def results(study):
    return raytraits.tune(study, out=study.parent / "runs")


def of(table, model, task="regression"):
    return table[(table.model == model) & (table.task == task)]


def test_every_kind_is_scored_on_the_same_folds_and_recorded(results, study):
    assert not results.failures
    folds = results.predictions.groupby(["model", "task", "regime"])[["image", "fold"]]
    assert len({frozenset(rows.itertuples(index=False)) for _, rows in folds}) == 1
    assert set(results.scores.model) == {*MODELS, "floor", "selected"}
    r2 = results.scores.query("metric == 'r2' and trait == 'mean'").set_index("model").value
    assert min(r2["landmarks"], r2["ensemble"]) > r2["floor"] + 0.3
    names = {run.info.run_name for run in mlflow_runs(study.parent / "runs")[1]}
    assert {"ensemble (regression)", "neural transfer (regression)"} <= names
    page = (results.folder / "report.html").read_text()
    assert all(f"The model {name} was" in page for name in MODELS)
    assert "embedding of every training photo" not in (results.folder / "model-card.md").read_text()
    weights = pd.read_csv(results.folder / "figures/weights-landmarks-regression-baseline.csv")
    smile = weights.query("trait == 'trustworthiness' and measure == 'mouth corners raised'")
    assert smile.weight.item() > 0


@pytest.mark.parametrize("task", TASKS)
def test_the_ensemble_is_its_members_weighed_as_recorded(results, task):
    keys = ["fold", "image", "trait"]
    weights, total = of(results.trials, "ensemble", task).set_index("fold"), 0
    for arm in results.study.trained_arms:
        if arm.task == task:
            rows = of(results.predictions, arm.model, task).query(f"regime == '{arm.regime}'")
            share = rows.fold.map(weights[f"weight.{arm}"])
            total += (rows.prediction * share).set_axis(pd.MultiIndex.from_frame(rows[keys]))
    own = of(results.predictions, "ensemble", task).set_index(keys).prediction
    np.testing.assert_allclose(own, total, atol=1e-5)


@pytest.mark.parametrize("model", ["neural", "finetune", "landmarks"])
def test_predict_repeats_a_folds_predictions_from_a_copy_of_the_encoder(
    results, study, tmp_path, model
):
    models = shutil.copytree(results.folder / "models", tmp_path / "models")
    shutil.copytree(study.parent / "dino", models / "encoders/dino", symlinks=True)
    index = json.loads((models / "index.json").read_text())
    for entry in index["arms"].values():
        entry["files"] = {file: share for file, share in entry["files"].items() if "fold-0" in file}
    (models / "index.json").write_text(json.dumps(index))
    rows = of(results.predictions, model).query("fold == 0 and trait == 'dominance'")
    expected = rows[rows.regime == rows.regime.iloc[0]][:5]
    photos = [study.parent / "photos" / image for image in expected.image]
    moved = (study.parent / "dino").rename(study.parent / "moved")
    try:
        rated = raytraits.predict(tmp_path, photos, arm=f"{model} {rows.regime.iloc[0]}")
    finally:
        moved.rename(study.parent / "dino")
    np.testing.assert_allclose(rated.perceived_dominance, expected.prediction, atol=1e-3)


def test_a_kernel_head_is_stored_once_and_serves_the_ensemble_too(results, study):
    arms = json.loads((results.folder / "models/index.json").read_text())["arms"]
    (file,) = (results.folder / "models/encoder-regression-tuned").iterdir()
    assert arms["encoder-regression-tuned"]["files"] == {f"{file.parent.name}/{file.name}": 1}
    assert all(sum(entry["files"].values()) == pytest.approx(1) for entry in arms.values())
    faces = results.stored.target_faces[:30]
    photos = [study.parent / "photos" / image for image in faces.index]
    rated = raytraits.predict(results.folder, photos, arm="ensemble")
    assert np.corrcoef(rated.perceived_trustworthiness, faces.trustworthiness)[0, 1] > 0.7


def test_a_test_folds_ratings_move_no_prediction_of_it_and_nothing_is_embedded_twice(
    results, study, no_figures
):
    before = results.predictions.query("fold == 0")
    tested, readings = set(before.image), stored(study.parent / "runs", "readings")
    edit_ratings(
        study, lambda t: t.assign(dominance=t.dominance.mask(t.image.isin(tested), 8 - t.dominance))
    )
    again = raytraits.tune(study, out=study.parent / "runs").predictions
    assert again.query("fold == 0").prediction.tolist() == before.prediction.tolist()
    assert again.prediction.tolist() != results.predictions.prediction.tolist()
    assert stored(study.parent / "runs", "readings") == readings


def test_check_embeds_nothing(study, tmp_path):
    assert raytraits.check(study, out=tmp_path).refits == 2 * 7
    assert not stored(tmp_path, "readings")


def test_a_trait_that_was_not_learnt_is_named_in_the_answer_and_by_predict(tmp_path, no_figures):
    study = write_study(tmp_path)
    noise = np.random.default_rng(0).uniform(1, 7, 90)
    edit_ratings(study, lambda table: table.assign(dominance=noise))
    unused = dict.fromkeys(["regimes", "cnn", "training", "pretraining"])
    only = {"models": ["landmarks"], "trials": 0}
    results = raytraits.tune(study, out=tmp_path / "runs", overrides=unused | only)
    assert "though not for" in results.answer[0] and "dominance" in results.answer[0]
    rated = raytraits.predict(results.folder, tmp_path / "photos" / "main-0007_0.jpg")
    assert rated.note[0].endswith("no better than guessing for dominance")
