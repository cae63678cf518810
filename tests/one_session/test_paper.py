"""The two shipped studies of the paper, shortened, on drawn faces in the corpora's layouts."""

import json
from dataclasses import replace

import pytest
import yaml

import raytraits
from raytraits import RaytraitsError
from raytraits.study.reading import dump_study, load_study
from tests.corpora import Studio, write_papers_corpora
from tests.studies import SMALL_CNN

SHORT = {"cnn": SMALL_CNN, "training.epochs": 2, "pretraining.epochs": 2, "folds": 2}
PAPERS_ARMS = {
    *(("classification", regime) for regime in ("baseline", "transfer")),
    *(("regression", regime) for regime in ("baseline", "transfer", "serial", "parallel")),
}


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")
    write_papers_corpora(folder, Studio())
    return folder


def arms(results):
    own = results.predictions[results.predictions.model == "cnn"]
    return set(zip(own.task, own.regime, strict=True))


def provenance(results):
    return json.loads((results.folder / "provenance.json").read_text())


def test_the_paper_study_states_the_papers_settings():
    study = load_study("paper")[1]

    def numbers(settings):
        return settings.epochs, settings.learning_rate, settings.batch_size

    for arm in study.arms:
        from_scratch = (arm.task, arm.regime) == ("regression", "baseline")
        assert numbers(study.settings(arm)) == (50, 0.01 if from_scratch else 0.001, 20)
    stages = {
        name: [numbers(replace(study.pretraining, **stage.pretraining)) for stage in regime.stages]
        for name, regime in study.regimes.items()
    }
    assert stages["serial"] == [(20, 0.01, 300), (20, 0.01, 20), (20, 0.01, 10)]
    assert (stages["transfer"][0][0], stages["parallel"][0][0]) == (5, 20)
    assert yaml.safe_load(dump_study(study))["regimes"]["parallel"]["stages"] == [
        ["celeba", "aflw", "bfd"]
    ]


def test_the_papers_six_experiments_run_untuned_and_their_overlap_is_counted(corpora):
    results = raytraits.tune("paper", data=corpora, out=corpora / "runs", overrides=SHORT)
    assert (arms(results), len(results.trials)) == (PAPERS_ARMS, 0)
    tested = results.predictions.drop_duplicates("image")
    assert tested.groupby("fold").size().tolist() == [15, 15]
    seen = (tested.groupby("person").fold.transform("nunique") > 1).sum()
    assert provenance(results)["test_photos_of_seen_people"] == seen > 0
    assert f"{seen} of 30 test photos showed" in (results.folder / "report.html").read_text()
    assert "inflates" in results.notice and "not by person" in results.scores.note[0]
    assert provenance(results)["pretraining"]["cnn"]["transfer"][0]["epochs"] == 5


def test_the_tuned_study_runs_the_same_corpora_nested_and_by_person(corpora, no_figures):
    short = SHORT | {"trials": 2}
    results = raytraits.tune("paper-tuned", data=corpora, out=corpora / "runs", overrides=short)
    assert arms(results) > PAPERS_ARMS and len(results.trials) == 8 * 2 * 2
    assert (results.predictions.groupby("person").fold.nunique() == 1).all()
    assert provenance(results)["test_photos_of_seen_people"] == 0


def test_celeba_is_no_target_without_its_identities(corpora, tmp_path):
    (tmp_path / "img_align_celeba").symlink_to(corpora / "CelebA" / "img_align_celeba")
    (tmp_path / "list_attr_celeba.txt").symlink_to(corpora / "CelebA/Anno/list_attr_celeba.txt")
    alone = {"target": "celeba", "regimes": {"baseline": []}, "datasets.celeba.root": tmp_path}
    with pytest.raises(RaytraitsError, match="must say who is pictured"):
        raytraits.check("paper-tuned", out=tmp_path / "runs", overrides=alone)
