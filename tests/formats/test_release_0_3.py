"""What a user stored with release 0.3 opens whole and predicts the same."""

import pandas as pd
import pytest
import yaml

import raytraits
from raytraits.data.ratings.labels import read_labels
from raytraits.files import file_digest
from raytraits.reporting.methods import methods
from raytraits.results.stored import load_stored
from raytraits.study.reading import load_study
from tests.formats.archives import as_released, copy_encoders, unpacked
from tests.studies import mlflow_runs

SOURCES = ("faces.csv", "predictions.csv", "study.yaml", "provenance.json", "explanation.json")


@pytest.fixture
def lab(tmp_path):
    copy_encoders(unpacked("0.3", tmp_path), tmp_path / "runs/borrowing/models")
    return tmp_path


def test_every_model_predicts_as_it_did(lab):
    for arm, expected in pd.read_csv(lab / "expected.csv").groupby("arm"):
        rated = raytraits.predict(lab / "runs/borrowing", lab / "new", arm=arm, quiet=True)
        columns = list(expected.columns.drop("arm"))
        expected = expected[columns].reset_index(drop=True)
        # Its encoder computed in bfloat16, which another processor may lack.
        pd.testing.assert_frame_equal(as_released(rated)[columns], expected, atol=0.02, rtol=0)


def test_the_report_has_the_same_scores_true_methods_and_no_cell_and_adds_no_run(lab):
    folder, runs = lab / "runs/borrowing", len(mlflow_runs(lab / "runs", "borrowing")[1])
    before = [file_digest(folder / name) for name in SOURCES]
    keys = ["model", "regime", "trait", "metric"]
    released = pd.read_csv(folder / "scores.csv").set_index(keys).value.sort_index()

    results = raytraits.report(folder)

    scores = results.scores.set_index(keys).value.sort_index()
    pd.testing.assert_series_equal(scores, released, atol=1e-6)
    assert [file_digest(folder / name) for name in SOURCES] == before
    assert len(mlflow_runs(lab / "runs", "borrowing")[1]) == runs
    assert len(results.faces) == len(pd.read_csv(folder / "faces.csv"))
    assert results.stored.provenance["precision"]["kernel"] == "bfloat16"
    page = (folder / "report.html").read_text()
    assert "marker" not in page.lower() and "A further" not in page
    assert "Run raytraits explain again" in page and "added" not in results.explanation.scores
    text = methods(results)
    assert "(baseline), the search covered penalty factor (0.5 to 4), top layers (2 to 6)" in text
    assert "gamma (0.1 to 1). These settings were fixed: top layers 4." in text


def test_the_study_that_ran_is_restored_from_the_one_that_was_stored(lab):
    _, ran = load_study(lab / "borrowing.yaml")
    stored = load_stored(lab / "runs/borrowing")
    for arm in ran.trained_arms:
        assert stored.study.searched(arm) == ran.searched(arm)

    # Of a space that the user wrote, only the trials show what was lost.
    stated = yaml.safe_load((path := stored.folder / "study.yaml").read_text())
    del stated["models"]["kernel"]["space"]["gamma"]
    path.write_text(yaml.safe_dump(stated, sort_keys=False))
    span = load_stored(stored.folder).study.space_of("kernel")["top_layers"]
    assert (span.low, span.high) == (stored.trials.top_layers.min(), stored.trials.top_layers.max())


def test_its_raters_codes_work_with_the_key_that_made_them(lab, monkeypatch):
    places = {"images": str(lab / "photos"), "ratings": str(lab / "ratings.csv")}
    main = load_stored(lab / "runs/borrowing").study.datasets["main"].model_copy(update=places)
    with pytest.raises(raytraits.RaytraitsError, match="Copy the key of the user who ran"):
        read_labels("main", main)
    monkeypatch.setenv("RAYTRAITS_HOME", str(lab / "home"))
    assert read_labels("main", main).sources.rater_ids["dominance"] == [
        f"marker-{n}" for n in range(6)
    ]
