"""Closed-form models under every regime."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow import pyfunc
from rich.console import Console

import raytraits
from raytraits.data.drawn.dataset import draw_dataset
from raytraits.models.training import gaussian_process
from raytraits.study.dataset import Drawn
from raytraits.workspace import machine_folder
from tests.studies import TASKS, edit_ratings, mlflow_runs, stored, write_study

REGIMES = {
    "baseline": [],
    "transfer": ["tags"],
    "serial": ["tags", "omi", "rated"],
    "parallel": [["omi", "rated"]],
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("borrowing")
    path = write_study(folder, people=24, models=["landmarks"], regimes=REGIMES, tasks=TASKS)
    draw_dataset(images := folder / "omi/images", "public", Drawn(people=80), (0, 100))
    means = pd.read_csv(images / "ratings.csv").assign(stimulus=range(1, 81))
    for row in means.itertuples():
        (images / row.image).rename(images / f"{row.stimulus}.jpg")
    names = {"attractiveness": "attractive", "dominance": "dominant"}
    means = means.rename(columns=names | {"trustworthiness": "trustworthy"})
    means.to_csv(folder / "omi/attribute_means.csv", index=False)
    stated = yaml.safe_load(path.read_text())
    stated["datasets"]["omi"] = {"layout": "omi", "root": "omi", "traits": [*names]}
    for key in ("cnn", "training", "pretraining"):
        del stated[key]
    path.write_text(yaml.safe_dump(stated, sort_keys=False))
    return path


@pytest.fixture(scope="module")
def results(study):
    return raytraits.tune(study, out=study.parent / "runs")


def test_every_regime_runs_for_both_tasks_and_each_stage_once(results):
    assert not results.failures and len(results.study.trained_arms) == 8
    predictions = results.predictions.query("model == 'landmarks'")
    assert predictions.groupby(["task", "regime"]).prediction.sum().nunique() == 8
    stages = results.stored.provenance["pretraining"]["landmarks"]
    assert [one["stage"] for one in stages["serial"]] == ["tags", "omi", "rated"]
    assert "CC BY-NC-SA" in (results.folder / "model-card.md").read_text()


def test_the_learning_curve_ends_at_the_score_and_borrowing_helps_few_people(results):
    curve = results.stored.learning_curve.set_index(["trait", "people", "regime"]).r2
    scores = results.scores.query("metric == 'r2' and trait == 'mean'").set_index("regime").value
    assert set(curve.index.get_level_values("people")) == {10, 16}
    np.testing.assert_allclose(curve["mean", 16][list(REGIMES)], scores[list(REGIMES)], atol=1e-6)
    assert curve["attractiveness", 10, "parallel"] > curve["attractiveness", 10, "baseline"]


def test_a_borrowed_model_predicts_from_its_results_alone(results, study, tmp_path):
    alone = shutil.copytree(results.folder, tmp_path / "alone")
    faces = results.stored.target_faces[:20]
    photos = [study.parent / "photos" / image for image in faces.index]
    rated = raytraits.predict(alone, photos, arm="serial")
    assert np.corrcoef(rated.perceived_dominance, faces.dominance)[0, 1] > 0.7


def test_omis_numbers_are_nobodys_ids_and_the_logged_model_borrows_too(results, study, tmp_path):
    draw_dataset(new := tmp_path / "new", "new", Drawn(people=8), (1, 7))
    table = pd.read_csv(new / "ratings.csv").assign(person=range(1, 9))
    table.to_csv(new / "ratings.csv", index=False)
    other = yaml.safe_load(study.read_text())["datasets"]["main"]
    other |= {"images": "new", "ratings": "new/ratings.csv", "traits": {"power": "dominance"}}
    (file := tmp_path / "x.yaml").write_text(
        yaml.safe_dump({"target": "x", "datasets": {"x": other}})
    )
    evaluation = raytraits.evaluate(results.folder, file, arm="parallel", out=tmp_path)
    assert list(evaluation.predictions.left_out) == [""] * 8
    (console := Console(record=True, width=300)).print(evaluation)
    assert "not whether the numbers are right" in console.export_text()

    client, runs = mlflow_runs(results.folder.parent)
    (run,) = (run for run in runs if run.info.run_name == "selected (regression)")
    logged = client.get_logged_model(run.outputs.model_outputs[0].model_id)
    photos = sorted(map(str, new.glob("*.jpg")))
    rated = pyfunc.load_model(logged.artifact_location).predict(pd.DataFrame({"image": photos}))
    direct = raytraits.predict(results.folder, photos)
    assert set(results.trials.query("selected and task == 'regression'").regime) != {"baseline"}
    assert list(rated.perceived_dominance) == list(direct.perceived_dominance)


def test_another_workspace_finds_omi_prepared_and_a_cluster_gives_the_drivers_numbers(
    results, study, tmp_path, no_figures, monkeypatch
):
    shared = {kind: stored(machine_folder(), kind) for kind in ("photos", "readings")}
    monkeypatch.setattr("raytraits.runtime.jobs.MOST_FACES_IN_DRIVER", 0)
    fewer = {"regimes": {"parallel": REGIMES["parallel"]}, "tasks": ["regression"]}
    again = raytraits.tune(study, out=tmp_path, overrides=fewer)
    assert "driver cpu" not in again.stored.provenance["fits_by_place"]
    own = "regime == 'parallel' and task == 'regression'"
    assert [*again.predictions.query(own).prediction] == [
        *results.predictions.query(own).prediction
    ]
    for kind, entries in shared.items():
        assert len(entries) >= 75 and stored(machine_folder(), kind) == entries
        assert stored(tmp_path, kind) and not entries.keys() & stored(tmp_path, kind).keys()


def test_a_trial_or_stage_that_crashes_does_not_end_the_study(
    study, results, no_figures, monkeypatch
):
    solve = gaussian_process.leave_people_out

    def crash(problem):
        if problem.penalty_factor != 1:
            raise np.linalg.LinAlgError("did not converge")
        return solve(problem)

    monkeypatch.setattr(gaussian_process, "leave_people_out", crash)
    monkeypatch.setattr("raytraits.models.training.ridge.fit_stage", lambda *_: 1 / 0)
    changes = {"seed": 1, "regimes": {"baseline": [], "serial": ["rated", "tags"]}}
    changes |= {"tasks": ["regression"], "folds_by": "photo"}
    again = raytraits.tune(study, out=study.parent / "runs", overrides=changes)
    assert set(again.trials.status[again.trials.trial > 0]) == {"failed"}
    assert list(again.failures) == ["landmarks-regression-serial"]
    assert again.learning_curve.empty  # with folds by photo, its sizes would not be people


def test_a_folds_ratings_move_none_of_its_predictions(results, study, no_figures):
    before = results.predictions.query("fold == 0")
    edit_ratings(
        study, lambda t: t.assign(dominance=t.dominance.mask(t.image.isin(before.image), 1))
    )
    again = raytraits.tune(study, out=study.parent / "runs").predictions
    assert again.query("fold == 0").prediction.tolist() == before.prediction.tolist()
    assert again.prediction.tolist() != results.predictions.prediction.tolist()
