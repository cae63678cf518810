"""Rating new photos with a study's models, and scoring them on another set."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import yaml
from rich.console import Console
from scipy.stats import pearsonr
from typer.testing import CliRunner

import raytraits
from raytraits import RaytraitsError
from raytraits.cli import app
from raytraits.commands.evaluate import SEEN_PHOTO
from raytraits.data.drawn.dataset import draw_dataset
from raytraits.inference import predictor
from raytraits.inference.bundle import read_index
from raytraits.inference.predictor import NO_INTERVALS, NO_INTERVALS_NOTE
from raytraits.inference.pyfunc import PhotoRater
from raytraits.statistics.margins import margins
from raytraits.study.dataset import Drawn
from tests.studies import TRAITS, mlflow_runs

PERCEIVED = [f"perceived_{trait}" for trait in TRAITS]


@pytest.fixture
def results(first, tmp_path):
    """Without the workspace, as on another machine."""
    return shutil.copytree(first.folder, tmp_path / "elsewhere" / "copied")


@pytest.fixture
def new(tmp_path):
    draw_dataset(tmp_path / "new", "new", Drawn(people=10, photos_each=2), (1, 7))
    return tmp_path / "new"


def test_a_fold_model_gives_a_photo_exactly_its_out_of_fold_prediction(study, first, results):
    index = json.loads((path := results / "models" / "index.json").read_text())
    picks = first.trials.query("selected and task == 'regression'").sort_values("fold")
    files = index["arms"]["selected-regression"]["files"]
    assert [file.partition("/")[0] for file in files] == list("cnn-regression-" + picks.regime)
    index["arms"]["selected-regression"]["files"] = {next(iter(files)): 1}
    path.write_text(json.dumps(index))
    expected = first.predictions.query(
        "task == 'regression' and regime == 'selected' and fold == 0"
    )
    expected = expected.pivot(index="image", columns="trait", values="prediction")
    rated = raytraits.predict(
        results, [study.parent / "photos" / image for image in expected.index]
    )
    np.testing.assert_allclose(rated[PERCEIVED], expected[TRAITS], atol=1e-6)
    assert rated.in_training.all()


def test_photos_without_one_face_get_a_status_and_known_or_odd_ones_a_mark(study, results, new):
    face = cv2.imread(new / "new-0000_0.jpg")
    (new / "sub").mkdir()
    (new / "sub" / "=empty.jpg").touch()
    cv2.imwrite(new / "two.jpg", np.hstack([face, face]))
    cv2.imwrite(new / "wall.png", np.tile(np.arange(200, dtype=np.uint8), (200, 1)))
    cv2.imwrite(new / "blue.png", face[..., ::-1])
    trained = cv2.imread(study.parent / "photos" / "main-0003_1.jpg")
    cv2.imwrite(new / "resaved.webp", cv2.resize(trained, (330, 330)))
    arguments = ["predict", str(results), str(new), "-o", str(output := new / "out.csv")]
    assert CliRunner().invoke(app, arguments).exit_code == 0

    table = pd.read_csv(output).set_index("image")
    odd = table[table.status != "ok"]
    assert dict(odd.status) == {
        "sub/=empty.jpg": "unreadable",
        "two.jpg": "several_faces",
        "wall.png": "no_face",
    }
    assert odd.filter(like="perceived").isna().all(axis=None)
    assert list(table.index[table.in_training]) == ["resaved.webp"]
    assert table.unlike_training["blue.png"] and table.unlike_training.mean() < 0.4
    rated = table[table.status == "ok"]
    assert rated.perceived_dominance.between(
        rated.perceived_dominance_low, rated.perceived_dominance_high
    ).all()
    assert table.note.str.contains("not character").all()

    assert CliRunner().invoke(app, arguments).exit_code == 0
    ratings = (new / "ratings.csv").read_bytes()
    with pytest.raises(RaytraitsError, match="holds no earlier predictions"):
        raytraits.predict(results, new, output=new / "ratings.csv")
    assert (new / "ratings.csv").read_bytes() == ratings


def tinted(folder, count=None):
    for path in sorted(folder.glob("*.jpg"))[:count]:
        cv2.imwrite(path, cv2.imread(path)[..., ::-1])


def test_photos_that_differ_as_a_whole_get_ratings_but_no_intervals(results, new, capsys):
    tinted(new)
    table = raytraits.predict(results, new)
    assert NO_INTERVALS in capsys.readouterr().err
    assert table[PERCEIVED].notna().all(axis=None)
    assert table.filter(regex="_(low|high)$").isna().all(axis=None)
    assert table.note.str.endswith(NO_INTERVALS_NOTE).all()

    said = CliRunner().invoke(app, ["predict", str(results), str(new), "-o", str(new / "o.csv")])
    assert "No intervals are given" in said.output and "intervals hold" not in said.output
    paths = pd.DataFrame({"image": [new / image for image in table.image]})
    logged = PhotoRater(results / "models").predict(paths)
    pd.testing.assert_frame_equal(logged, table[list(logged)])


def test_intervals_are_given_or_withheld_for_the_whole_call(results, new, monkeypatch):
    monkeypatch.setattr(predictor, "PHOTOS_AT_ONCE", 2)
    tinted(new, 2)
    table = raytraits.predict(results, new, quiet=True)
    assert table.unlike_training[:2].all() and table.perceived_dominance_low.notna().all()
    alone = raytraits.predict(results, new / table.image[0], quiet=True)
    assert alone.perceived_dominance_low.isna().all()


def test_evaluate_measures_what_withheld_intervals_would_cover(study, results, new, tmp_path):
    tinted(new)
    other = yaml.safe_load(study.read_text())["datasets"]["main"]
    other |= {"images": "new", "ratings": "new/ratings.csv"}
    (file := tmp_path / "x.yaml").write_text(yaml.dump({"target": "x", "datasets": {"x": other}}))
    evaluation = raytraits.evaluate(results, file, out=tmp_path / "runs")
    used = evaluation.predictions.query("left_out == ''")
    assert used.perceived_dominance_low.isna().all()
    margin = read_index(results / "models")[1][evaluation.arm].margins["dominance"]
    expected = ((used.perceived_dominance - used.rated_dominance).abs() <= margin).mean()
    found = evaluation.scores.query("metric == 'interval_coverage' and rated == 'dominance'")
    assert found.value.item() == pytest.approx(expected)
    (console := Console(record=True, width=300)).print(evaluation)
    assert "These photos get no intervals" in console.export_text()


def test_an_arm_can_be_named_and_a_classifier_says_what_its_numbers_are(results, new):
    photo = new / "new-0001_0.jpg"
    short, whole = (
        raytraits.predict(results, photo, arm=a) for a in ("serial", "cnn-regression-serial")
    )
    pd.testing.assert_frame_equal(short, whole)
    classes = raytraits.predict(results, photo, arm="cnn-classification-serial").iloc[0]
    assert 0 < classes.perceived_dominance < 1 and "probability" in classes.note
    assert np.isnan(classes.perceived_dominance_low)
    with pytest.raises(RaytraitsError, match="no model 'seriel'"):
        raytraits.predict(results, photo, arm="seriel")
    next(results.glob("models/cnn-regression-serial/*")).write_bytes(b"half")
    with pytest.raises(RaytraitsError, match="incomplete or was edited"):
        raytraits.predict(results, photo, arm="serial")


def test_an_interval_reaches_the_error_that_a_tenth_of_new_faces_would_exceed():
    rows = pd.DataFrame({"task": "regression", "trait": "t", "image": range(19), "rating": 0})
    assert margins(rows.assign(prediction=np.arange(1, 20) * (-1) ** np.arange(19))) == {"t": 18}
    assert margins(rows[:8].assign(prediction=1)) == {"t": None}


def test_the_logged_pyfunc_gives_the_same_numbers_in_a_fresh_process_without_ray(first, new):
    client, runs = mlflow_runs(first.folder.parent)
    (run,) = (run for run in runs if run.info.run_name == "selected (regression)")
    models = client.search_logged_models([run.info.experiment_id], "params.task = 'regression'")
    assert [(m.source_run_id, m.status) for m in models] == [(run.info.run_id, "READY")]
    code = f"""
import sys, glob, mlflow, pandas
mlflow.set_tracking_uri("sqlite:///{first.folder.parent}/mlflow.db")
model = mlflow.pyfunc.load_model("runs:/{run.info.run_id}/model")
rated = model.predict(pandas.DataFrame({{"image": sorted(glob.glob("*.jpg"))}}))
assert "ray" not in sys.modules and list(rated) == model.metadata.signature.outputs.input_names()
print(rated.to_json(double_precision=15))
"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=new, text=True)
    loaded, direct = pd.DataFrame(json.loads(printed)), raytraits.predict(first.folder, new)
    np.testing.assert_allclose(
        loaded.filter(like="perceived"), direct.filter(like="perceived"), atol=1e-12
    )
    assert [
        used.dataset.name for used in run.inputs.dataset_inputs if "target" in str(used.tags)
    ] == ["main"]


def test_evaluate_leaves_out_whom_the_arm_saw_and_crosses_every_trait(
    study, results, new, tmp_path
):
    shutil.copy(study.parent / "photos" / "main-0003_1.jpg", new / "new-0000_0.jpg")
    table = pd.read_csv(new / "ratings.csv")
    table.loc[0, TRAITS] = np.nan  # the copy itself is not rated
    people = {"new-0001": "MAIN-0004", "new-0002": "tags-0001"}
    table.replace({"person": people}).to_csv(new / "ratings.csv", index=False)
    other = yaml.safe_load(study.read_text())["datasets"]["main"]
    other |= {
        "images": "new",
        "ratings": "new/ratings.csv",
        "traits": {"dominance": "dominance", "other": "attractiveness"},
    }
    (file := tmp_path / "other.yaml").write_text(
        yaml.safe_dump({"target": "x", "datasets": {"x": other}})
    )

    def left_out(**options):
        evaluation = raytraits.evaluate(results, file, out=tmp_path / "runs", **options)
        rows = evaluation.predictions
        return evaluation, dict(rows[rows.left_out != ""].groupby("person").left_out.last().str[:8])

    seen = {"new-0000": SEEN_PHOTO[:8], "MAIN-0004": "main has"}
    assert left_out(arm="transfer")[1] == seen | {"tags-0001": "tags has"}
    by_chance = {"datasets.x.different_people": True}
    assert set(left_out(arm="transfer", overrides=by_chance)[1]) == {"new-0000", "tags-0001"}
    evaluation, reasons = left_out(arm="baseline")
    assert reasons == seen and len(list(tmp_path.glob("runs/earlier/*"))) == 1
    used = evaluation.predictions.query("left_out == ''")
    crossed = evaluation.scores.query("metric == 'pearson'").set_index(["predicted", "rated"])
    assert (len(used), len(crossed)) == (16, 3 * 2)
    expected = pearsonr(used.perceived_trustworthiness, used.rated_other).statistic
    assert crossed.value["trustworthiness", "other"] == pytest.approx(expected)
    own = evaluation.scores.query("predicted == rated").set_index("metric").value
    covered = used.rated_dominance.between(
        used.perceived_dominance_low, used.perceived_dominance_high
    )
    offset = (used.perceived_dominance - used.rated_dominance).mean()
    assert (own.interval_coverage, own.offset) == pytest.approx((covered.mean(), offset))
    assert set(evaluation.scores.query("metric == 'r2'").rated) == {"dominance"}


def test_the_example_in_the_docs_runs(study, results, new, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    monkeypatch.chdir(new.parent)
    shutil.copytree(results, "runs/my-study")
    new.rename("new-photos")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert "new-0000_0.jpg" in capsys.readouterr().out
