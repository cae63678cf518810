"""A study on single ratings, from `check` to MLflow."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import r2_score

import raytraits
from raytraits.data.drawn.dataset import draw_dataset
from raytraits.study.dataset import Drawn
from tests.studies import with_photos_of

IDS = [f"A3WORKER{number:02}" for number in range(12)]


@pytest.fixture(scope="module")
def survey(study, first, tmp_path_factory):
    """The first rater always answers 4, and the second reverses the scale.

    Every cell that the study does not ask to report holds a marker.
    """
    folder, rng = tmp_path_factory.mktemp("survey"), np.random.default_rng(0)
    faces = pd.read_csv(study.parent / "photos" / "ratings.csv")[["image", "person", "smile"]]
    raters = pd.DataFrame(
        {"worker": IDS, "lab": ["north", "south"] * 6, "sign": [0, -1, *[1] * 10]}
    )
    rows = faces.merge(raters, how="cross")
    warmth = 4 + rows.sign * (2 * rows.smile + rng.normal(0, 1, len(rows)))
    rows = rows.assign(warmth=warmth.round().clip(1, 7), block="marker-main", remark="")
    rows = rows.assign(surname=rows.worker.radd("marker-"), note=rows.index.map("marker-{}".format))
    odd = [
        {"image": "Welcome, marker-Ann", "person": "marker-nobody"},
        {"remark": "marker-I felt unwell"},
        {"block": "marker-practice"},
        {"surname": "marker-Smith"},
    ]
    extra = pd.DataFrame([rows.iloc[2].to_dict() | one for one in odd])
    pd.concat([rows, extra]).to_csv(folder / "single.csv", index=False)
    main = {
        "images": str(study.parent / "photos"),
        "ratings": "single.csv",
        "image_column": "image",
        "person_column": "person",
        "single_ratings": True,
        "rater_column": "worker",
        "rater_groups": ["lab"],
        "leave_out_raters": IDS[-1:],
        "where": {"remark": "", "block": "marker-main"},
        "where_not": {"surname": "marker-Smith"},
        "scale": [1, 7],
        "traits": ["warmth"],
    }
    stated = {"target": "main", "datasets": {"main": main}, "models": ["landmarks"], "trials": 0}
    (folder / "survey.yaml").write_text(yaml.safe_dump(stated | {"folds": 3}))
    workspace = with_photos_of(first.folder.parent, folder / "runs")
    return tuple(
        run(folder / "survey.yaml", out=workspace) for run in (raytraits.check, raytraits.tune)
    )


def test_check_and_tune_write_the_same_table_whose_reliability_is_the_ceiling(survey):
    checked, results = survey
    written = [(one.folder / "raters.csv").read_bytes() for one in survey]
    assert written[0] == written[1] and len(checked.raters) == len(results.stored.raters)
    found = checked.raters.query("group == ''").set_index("measure").value
    ceiling = results.scores.query("metric == 'ceiling'").value.iloc[0]
    assert found.raters == 11 and found.reliability == pytest.approx(ceiling, abs=1e-6)


def test_only_the_checks_list_names_raters(survey):
    checked, results = survey
    listed = pd.read_csv(checked.folder / "unusual-raters.csv")
    assert list(listed.rater.str.upper()) == IDS[:2]
    files = [path for path in results.folder.parent.rglob("*") if path.is_file()]
    assert {"mlflow.db", "report.html", "model-card.md"} <= {path.name for path in files}
    naming = [path.name for path in files if b"a3worker" in path.read_bytes().lower()]
    assert naming == ["unusual-raters.csv"]


def test_no_other_cell_of_the_table_is_in_what_gets_shared(survey):
    checked, results = survey
    workspace, study = results.folder.parent, results.folder.parents[1] / "survey.yaml"
    others = {"datasets.main.images": "others", "datasets.main.different_people": True}
    draw_dataset(study.parent / "others", "others", Drawn(people=30, photos_each=3), (1, 7))
    for path in list(study.parent.glob("others/*.jpg")):
        path.rename(path.with_name(path.name.replace("others", "main")))
    raytraits.evaluate(results.folder, study, out=workspace, overrides=others)
    files = [path for path in workspace.rglob("*") if path.is_file()]
    quoting = [path for path in files if b"marker-" in path.read_bytes().lower()]
    assert quoting == [checked.folder / "faces.csv"]
    page = (results.folder / "report.html").read_text()
    assert (
        re.search("no photo has its name</td><td[^>]*>row 1082<", page) and "A further" not in page
    )


def test_whoever_has_the_table_can_run_the_stored_study(survey, tmp_path, monkeypatch, no_figures):
    _, results = survey
    monkeypatch.setenv("RAYTRAITS_HOME", str(tmp_path / "colleague"))
    workspace = with_photos_of(results.folder.parent, tmp_path / "runs")
    again = raytraits.tune(results.folder / "study.yaml", out=workspace)
    for name in ("predictions.csv", "study.yaml"):
        assert (again.folder / name).read_bytes() == (results.folder / name).read_bytes()


def test_a_chance_gap_between_panels_is_named_and_earns_no_credit(survey, tmp_path, no_figures):
    """One panel rates the smiling photos and another the rest, and only the panels differ."""
    _, results = survey
    rows, rng = pd.read_csv(results.folder.parents[1] / "single.csv")[:-4], np.random.default_rng(0)
    rows = rows[(rows.smile > 0) == (rows.lab == "north")]
    habits = dict(zip(IDS, [1, -1, 1, -1, 1, -1, -1, 1, 1, -1, 1, 1], strict=True))
    rows = rows.assign(warmth=4 + rows.worker.map(habits) + rng.uniform(-1, 1, len(rows)))
    rows.to_csv(tmp_path / "panels.csv", index=False)
    changes = {"ratings": tmp_path / "panels.csv", "where_not": {}}
    split = raytraits.tune(
        results.folder.parents[1] / "survey.yaml",
        out=with_photos_of(results.folder.parent, tmp_path / "runs"),
        overrides={f"datasets.main.{key}": value for key, value in changes.items()},
    )
    own = split.predictions.query("model == 'landmarks'")
    reported = split.scores.query("model == 'landmarks' and metric == 'r2'").value.iloc[0]
    assert r2_score(own.rating, own.prediction) > 0.4 and reported < 0.15
    assert split.learning_curve.r2.iloc[-1] == pytest.approx(reported)
    assert "2 panels of raters that share no face" in split.answer[0]
    explained = raytraits.explain(split.folder).totals("warmth")
    assert explained["model"]["value"] == pytest.approx(reported)


def test_the_report_gives_the_raters_their_groups_and_how_well_each_is_predicted(survey):
    _, results = survey
    page = (results.folder / "report.html").read_text()
    assert "Of the 11 raters of warmth, 1 always gave the same answer and 1 disagreed" in page
    assert "lab: north and south" in page and "We had excluded 1 other rater." in page
    single = pd.read_csv(results.folder.parents[1] / "single.csv")[:-4].query("lab == 'north'")
    own = results.predictions.query("model == 'landmarks'")
    means = own.image.map(single.groupby("image").warmth.mean())
    scored = pd.read_csv(results.folder / "rater_groups.csv").set_index(["model", "group"]).r2
    assert scored["landmarks", "lab: north"] == pytest.approx(r2_score(means, own.prediction), 1e-4)
