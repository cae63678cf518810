"""A study on single ratings, from `check` to MLflow."""

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import r2_score

import raytraits
from tests.studies import with_photos_of

IDS = [f"A3WORKER{number:02}" for number in range(12)]


@pytest.fixture(scope="module")
def survey(study, first, tmp_path_factory):
    """The first rater always answers 4, and the second reverses the scale."""
    folder, rng = tmp_path_factory.mktemp("survey"), np.random.default_rng(0)
    faces = pd.read_csv(study.parent / "photos" / "ratings.csv")[["image", "person", "smile"]]
    raters = pd.DataFrame(
        {"worker": IDS, "lab": ["north", "south"] * 6, "sign": [0, -1, *[1] * 10]}
    )
    rows = faces.merge(raters, how="cross")
    warmth = 4 + rows.sign * (2 * rows.smile + rng.normal(0, 1, len(rows)))
    rows.assign(warmth=warmth.round().clip(1, 7)).to_csv(folder / "single.csv", index=False)
    main = {
        "images": str(study.parent / "photos"),
        "ratings": "single.csv",
        "image_column": "image",
        "person_column": "person",
        "single_ratings": True,
        "rater_column": "worker",
        "rater_groups": ["lab"],
        "leave_out_raters": IDS[-1:],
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


def test_the_report_gives_the_raters_their_groups_and_how_well_each_is_predicted(survey):
    _, results = survey
    page = (results.folder / "report.html").read_text()
    assert "Of the 11 raters of warmth, 1 always gave the same answer and 1 disagreed" in page
    assert "lab: north and south" in page and "We had excluded 1 other rater." in page
    single = pd.read_csv(results.folder.parents[1] / "single.csv").query("lab == 'north'")
    own = results.predictions.query("model == 'landmarks'")
    means = own.image.map(single.groupby("image").warmth.mean())
    scored = pd.read_csv(results.folder / "rater_groups.csv").set_index(["model", "group"]).r2
    assert scored["landmarks", "lab: north"] == pytest.approx(r2_score(means, own.prediction), 1e-4)
