"""What a user stored with the first release opens whole and predicts the same."""

import pandas as pd
import pytest

import raytraits
from raytraits.study.reading import load_study
from tests.formats.archives import as_released, copy_encoders, unpacked


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = unpacked("0.1", tmp_path_factory.mktemp("lab"))
    copy_encoders(folder, folder / "runs" / "every-model" / "models")
    return folder


def assert_as_released(rated, lab, arm):
    expected = pd.read_csv(lab / "expected.csv").query("arm == @arm").reset_index(drop=True)
    columns = [column for column in rated if column != "folder"]
    pd.testing.assert_frame_equal(as_released(rated)[columns], expected[columns], atol=2e-5, rtol=0)


def test_every_kind_of_model_predicts_as_it_did(lab):
    arms = pd.read_csv(lab / "expected.csv").arm.unique()
    assert len(arms) == 20
    for arm in arms:
        rated = raytraits.predict(lab / "runs" / "every-model", lab / "new", arm=arm, quiet=True)
        assert_as_released(rated, lab, arm)


def test_the_study_file_still_means_the_same(lab):
    _, study = load_study(lab / "every-model.yaml")
    _, stored = load_study(lab / "runs" / "every-model" / "study.yaml")
    assert study.arms == stored.arms and len(study.arms) == 18
    for arm in study.trained_arms:
        assert study.settings(arm) == stored.settings(arm)
        assert study.searched(arm) == stored.searched(arm)


def test_the_report_is_rebuilt_and_the_mlflow_model_predicts_as_it_did(lab, monkeypatch):
    import mlflow

    for models in lab.glob("runs/mlflow-artifacts/*/artifacts/model/data/models"):
        copy_encoders(lab, models)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{lab / 'runs' / 'mlflow.db'}")
    before = mlflow.search_runs(experiment_names=["every-model"])
    released = pd.read_csv(lab / "runs" / "every-model" / "scores.csv").query("metric == 'r2'")

    results = raytraits.report(lab / "runs" / "every-model")

    assert list(results.scores.query("metric == 'r2'").value) == pytest.approx(list(released.value))
    card = (results.folder / "model-card.md").read_text()
    assert "embedding of every training photo" in card and "Gaussian kernel" in card
    assert "marginal likelihood" not in card and "validated on 20% of the training data" in card
    after = mlflow.search_runs(experiment_names=["every-model"])
    assert set(after.run_id) == set(before.run_id)
    (run_id,) = after.run_id[after["tags.mlflow.runName"].str.contains(r"selected.*regression")]
    photos = pd.DataFrame({"image": sorted(map(str, (lab / "new").iterdir()))})
    rated = mlflow.pyfunc.load_model(f"runs:/{run_id}/model").predict(photos)
    assert_as_released(rated, lab, "selected-regression")
