"""`explain` on drawn faces, whose cues are planted."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from sklearn.metrics import r2_score

import raytraits
from raytraits.data.drawn.dataset import draw_dataset
from raytraits.results.stored import load_stored
from raytraits.study.dataset import Drawn
from tests.encoders import small_copy
from tests.formats.archives import unpacked
from tests.studies import ODD_TRAIT, mlflow_runs, stored

NOISE = [f"noise{number}" for number in range(3)]
PLANTED = {ODD_TRAIT: "mouth", "stern": "eyes"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("explain") / "lab", np.random.default_rng(0)
    draw_dataset(folder / "photos", "main", Drawn(people=60), (1, 7))
    table = pd.read_csv(folder / "photos/ratings.csv")
    cues = {"warm": table.smile, "stern": table.brow_weight}
    cues |= {name: rng.uniform(-1, 1, 60) for name in NOISE}
    table = table.assign(**{k: 4 + 2 * v + rng.normal(0, 0.2, 60) for k, v in cues.items()})
    table.assign(stern=table.stern[2:]).to_csv(folder / "ratings.csv", index=False)

    draw_dataset(images := folder / "omi/images", "public", Drawn(people=60), (0, 100))
    means = pd.read_csv(images / "ratings.csv").assign(stimulus=range(1, 61))
    for row in means.itertuples():
        (images / row.image).rename(images / f"{row.stimulus}.jpg")
    attributes = {"happy": means.smile, "smug": means.brow_weight, "weight": means.jaw_width}
    means = means.assign(**{name: 50 + 40 * own for name, own in attributes.items()})
    means.to_csv(folder / "omi/attribute_means.csv", index=False)

    small_copy(folder.parent / "dino", 70)
    traits = {ODD_TRAIT: "warm"} | {name: name for name in ["stern", *NOISE]}
    main = {"images": "photos", "ratings": "ratings.csv", "image_column": "image", "scale": [1, 7]}
    stated = {
        "target": "main",
        "datasets": {
            "main": main | {"person_column": "person", "traits": traits},
            "omi": {"layout": "omi", "root": "omi", "traits": list(attributes)},
        },
        "models": {"encoder": {"encoder": "../dino", "crops": ["tight"]}},
        "regimes": {"borrowed": ["omi"]},
        "trials": 1,
    }
    (folder / "small.yaml").write_text(yaml.safe_dump(stated, sort_keys=False))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("raytraits.reporting.figures.plan_figures", lambda results: [])
        raytraits.tune(folder / "small.yaml", out=folder / "runs")
    return folder


@pytest.fixture(scope="module")
def found(study):
    return raytraits.explain(study / "runs/small")


@pytest.fixture
def moved(study, found, tmp_path):
    return shutil.copytree(study, tmp_path / "elsewhere", symlinks=True)


def strongest(found, trait, kind):
    return found.clear(trait, kind)[0]["name"]


def test_the_planted_regions_measures_and_attributes_are_found(found):
    for trait, region in PLANTED.items():
        assert [cue["name"] for cue in found.clear(trait, "region_alone")] == [region]
        assert [cue["name"] for cue in found.clear(trait, "region_hidden")] == [region]
    assert re.search("mouth|lip", strongest(found, ODD_TRAIT, "measure"))
    assert "brow" in strongest(found, "stern", "measure")
    assert [strongest(found, trait, "attribute") for trait in PLANTED] == ["happy", "smug"]
    assert found.totals("stern")["attributes"]["value"] > 0.5


def test_noise_gets_no_cue(found):
    assert not found.explanations.query("trait in @NOISE").clear.any()
    assert found.answer[NOISE[0]].startswith("Nothing goes clearly with perceived noise0.")
    assert (found.scores.query("trait in @NOISE").low < 0).all()


def test_the_files_the_report_and_mlflow_have_the_findings_and_no_face(found, study):
    table = pd.read_csv(found.folder / "explanations.csv")
    assert list(table)[:6] == ["trait", "kind", "name", "value", "low", "high"]
    counts = {"region_alone": 5, "region_hidden": 5, "measure": 44, "attribute": 3}
    assert table.query("trait == 'stern'").kind.value_counts().to_dict() == counts
    assert table.query("kind == 'attribute'").note.str.contains("model's prediction").all()
    page = (found.folder / "report.html").read_text()
    assert page.count("They are not causes") == 1 and "borrowed from no other set" in page
    assert "<script>" not in page and "image/jpeg" not in page
    assert not (found.folder / "report-with-faces.html").exists()
    client, runs = mlflow_runs(study / "runs")
    files = {file.path for run in runs for file in client.list_artifacts(run.info.run_id)}
    assert "explanations.csv" in files


def test_the_models_r2_is_the_reports_and_report_keeps_the_section_and_adds_averages(moved):
    folder = moved / "runs/small"
    before = (folder / "report.html").read_text()
    results = raytraits.report(folder, faces=moved / "photos")
    assert (folder / "report.html").read_text() == before
    r2 = results.scores.query("model == 'encoder' and metric == 'r2' and trait == 'stern'")
    assert results.explanation.totals("stern")["model"]["value"] == pytest.approx(r2.value.item())
    page = (folder / "report-with-faces.html").read_text()
    assert page.count("average faces") == 5 and "each of 15 people" in page


def test_after_a_move_and_a_pruning_nothing_is_computed_again(found, moved, study, no_figures):
    raytraits.cache(out=moved / "runs", prune=True)
    before = {kind: stored(moved / "runs", kind) for kind in ("photos", "readings")}
    fits = len(stored(moved / "runs", "fits"))
    hidden = study.rename(study.with_name("gone"))
    try:
        with pytest.raises(raytraits.RaytraitsError, match="--data"):
            raytraits.explain(moved / "runs/small")
        again = raytraits.explain(moved / "runs/small", data=moved)
    finally:
        hidden.rename(study)
    pd.testing.assert_frame_equal(again.explanations, found.explanations)
    assert before == {kind: stored(moved / "runs", kind) for kind in before}
    assert len(stored(moved / "runs", "fits")) == fits


def test_photos_with_no_face_found_are_left_out_of_every_finding(moved, no_figures):
    rng, photos = np.random.default_rng(0), sorted(moved.glob("photos/*.jpg"))
    for photo in photos[-6:]:
        Image.fromarray(rng.integers(0, 255, (8, 8, 3), np.uint8)).resize((200, 200)).save(photo)
    (moved.parent / "dino").symlink_to(
        load_stored(moved / "runs/small").study.kind("encoder").encoder
    )
    results = raytraits.tune(moved / "small.yaml", out=moved / "runs")
    found = raytraits.explain(results.folder)
    assert "leave out 6 photos that could not be masked" in found.method
    own = results.predictions.query("model == 'encoder' and trait == @ODD_TRAIT")
    own = own[~own.image.isin([photo.name for photo in photos[-6:]])]
    expected = r2_score(own.rating, own.prediction)
    assert found.totals(ODD_TRAIT)["model"]["value"] == pytest.approx(expected)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda at: edit(at / "ratings.csv", ",smile", ",grin"), {}, "tables of main are not"),
        (
            lambda at: shutil.copy(at / "omi/images/1.jpg", at / "photos/main-0003_0.jpg"),
            {},
            "photos of main are not",
        ),
        (lambda at: edit(at / "runs/small/explanation.json", "{", "{ "), {}, "was edited"),
        (
            lambda at: edit(at / "runs/small/study.yaml", "folds_by: person", "folds_by: photo"),
            {},
            "split by photo.*folds_by: person",
        ),
        (lambda at: None, {"overrides": {"folds": 2}}, "datasets.main.images"),
        (lambda at: None, {"arm": "encodr"}, "no arm 'encodr'"),
    ],
)
def test_whatever_is_not_as_in_the_study_is_refused(moved, change, options, message):
    change(moved)
    with pytest.raises(raytraits.RaytraitsError, match=message):
        raytraits.explain(moved / "runs/small", data=moved, **options)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The first release's results for every kind of model, with the photos drawn again."""
    folder = unpacked("0.1", tmp_path_factory.mktemp("lab"))
    shutil.rmtree(folder / "runs/mlflow-artifacts")
    (folder / "runs/mlflow.db").unlink()
    draw_dataset(folder / "photos", "main", Drawn(people=12, photos_each=2), (1, 7))
    return folder


@pytest.mark.parametrize(
    ("arm", "words"),
    [
        ("ensemble", "each fold's own choice or weights.*from its pretrained weights"),
        ("finetune-classification-baseline", "in place of their classes.*frozen, stood in"),
        ("landmarks", "the surroundings have none"),
    ],
)
def test_every_kind_of_model_in_results_of_format_1_is_explained(lab, arm, words, no_figures):
    found = raytraits.explain(lab / "runs/every-model", arm=arm, data=lab, faces=True)
    assert re.search(words, found.method) and not found.has_attributes
    alone = found.explanations.query("kind == 'region_alone'").value
    page, masked = (found.folder / "report-with-faces.html").read_text(), arm != "landmarks"
    assert alone.nunique() == (10 if masked else 8) and np.isfinite(alone).all()
    for words_of_masks in ("painted grey", "masked version", "mask of most"):
        assert masked or words_of_masks not in page
    assert ("not measured" in page) != masked and "To find what goes with each" in page
    assert ("measures" in set(found.scores.name)) == masked
    assert "too few people" in page and "average faces" not in page
