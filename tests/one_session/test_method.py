"""The method's rules, checked on whole studies."""

import json
import shutil
import socket
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from typer.testing import CliRunner

import raytraits
from raytraits.cli import app
from raytraits.data.drawn.dataset import draw_dataset
from raytraits.models.training.loop import train
from raytraits.runtime.mailbox import Mailbox
from raytraits.runtime.train import packed, run_on_group
from raytraits.store.fits import VERSIONS
from raytraits.store.s3 import S3Folder
from raytraits.study.dataset import Drawn
from tests.studies import (
    REGIMES,
    SMALL_CNN,
    TASKS,
    TRAITS,
    edit_ratings,
    mlflow_runs,
    read,
    run_counts,
    stored,
    with_photos_of,
    write_study,
)
from tests.toys import assert_same_weights, toy_faces, toy_fit

BASELINE_ONLY = {"regimes": {"baseline": []}, "tasks": ["regression"]}
pytestmark = pytest.mark.usefixtures("no_figures")


def test_each_face_and_trait_has_exactly_one_prediction_per_arm(first):
    arms = first.predictions.groupby(["task", "regime"])
    assert set(arms.groups) == {(t, r) for t in TASKS for r in [*REGIMES, "floor", "selected"]}
    for _, rows in arms:
        assert len(rows) == len(rows[["image", "trait"]].drop_duplicates()) == 90 * 3
        assert rows.prediction.notna().all() and rows.rating.isna().sum() == 10
    assert (first.predictions.groupby("person").fold.nunique() == 1).all()


def test_all_arms_get_the_same_budget_and_each_stage_runs_once(first):
    assert first.trials.groupby(["task", "regime", "fold"]).size().tolist() == [3] * 18
    assert len(stored(first.folder.parent, "fits")) == 18 * (3 + 1) + 2


def test_selected_is_each_folds_arm_with_the_least_validation_loss(first):
    for (task, fold), trials in first.trials.query("status == 'complete'").groupby(
        ["task", "fold"]
    ):
        rows = first.predictions[
            (first.predictions.task == task) & (first.predictions.fold == fold)
        ]
        best = trials.regime[trials.arm_loss.idxmin()]
        assert list(trials.arm_loss.notna()) == list(trials.winner)
        assert list(rows.prediction[rows.regime == "selected"]) == list(
            rows.prediction[rows.regime == best]
        )
        assert list(trials.regime[trials.selected]) == [best]


def test_the_floor_is_the_mean_of_the_other_folds(first):
    floor = first.predictions.query(
        "regime == 'floor' and task == 'regression' and trait == 'dominance'"
    )
    for fold, rows in floor.groupby("fold"):
        assert rows.prediction.to_numpy() == pytest.approx(floor.rating[floor.fold != fold].mean())


def test_a_folds_test_ratings_reach_neither_its_predictions_nor_its_settings(first, copy, tmp_path):
    def invert(table):
        tested = table.image.isin(first.predictions.query("fold == 1").image)
        table.loc[tested, TRAITS] = (8 - table.loc[tested, TRAITS]) / 2 + 0.5
        return table

    edit_ratings(copy, invert)
    second = raytraits.tune(copy, out=with_photos_of(first.folder.parent, tmp_path / "fresh"))
    before, after = (results.predictions.drop(columns="rating") for results in (first, second))
    pd.testing.assert_frame_equal(
        before.query("fold == 1"), after.query("fold == 1"), check_exact=True
    )
    pd.testing.assert_frame_equal(first.trials.query("fold == 1"), second.trials.query("fold == 1"))
    assert (before.prediction != after.prediction)[before.fold != 1].mean() > 0.5


def test_shuffled_ratings_give_no_skill_where_true_ones_do(tmp_path):
    cnn = SMALL_CNN | {
        "image_size": 32,
        "first_channels": 8,
        "second_channels": 16,
        "hidden_units": 64,
    }
    training = {"epochs": 12, "batch_size": 10, "learning_rate": 0.003, "augmentation": 0}
    study = write_study(tmp_path, people=70, trials=1, cnn=cnn, training=training, **BASELINE_ONLY)

    def mean_r2():
        scores = raytraits.tune(study, out=tmp_path / "runs").scores
        return scores.query(
            "regime == 'baseline' and trait == 'mean' and metric == 'r2'"
        ).value.item()

    def shuffle_people(table):
        # A person's photos keep similar ratings, which a split by photo would mistake for skill.
        blocks = np.random.default_rng(0).permutation(table[TRAITS].to_numpy().reshape(-1, 3, 3))
        table[TRAITS] = blocks.reshape(-1, 3)
        return table

    assert mean_r2() > 0.25
    edit_ratings(study, shuffle_people)
    assert mean_r2() < 0.03


def test_a_failed_arm_is_reported_after_the_others_and_gets_no_score(copy):
    reckless = "pretraining={optimizer: sgd, learning_rate: 1e9, batch_size: 2}"
    arguments = ["tune", str(copy), "--out", str(copy.parent / "runs"), "--set", reckless]
    run = CliRunner().invoke(app, arguments)
    assert run.exit_code == 1
    assert "FAILED cnn-regression-transfer, fold 0: pretraining on tags diverged" in run.stdout
    assert set(read(copy.parent / "runs", "scores").regime) == {"floor", "baseline", "selected"}


def test_mlflow_has_a_run_per_arm_fold_and_trial(first):
    client, runs = mlflow_runs(first.folder.parent)
    assert run_counts(runs) == {"selected": 2, "arm": 6, "fold": 18, "trial": 54}
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert all("never anyone's character" in run.data.tags["mlflow.note.content"] for run in runs)
    by_id = {run.info.run_id: run for run in runs}
    trials = first.trials.set_index(["task", "regime", "fold", "trial"])
    for run in (run for run in runs if run.data.tags["level"] == "trial"):
        fold = by_id[run.data.tags["mlflow.parentRunId"]]
        arm = by_id[fold.data.tags["mlflow.parentRunId"]]
        task, regime = arm.data.params["task"], arm.data.params["regime"]
        row = trials.loc[task, regime, int(fold.data.tags["fold"]), int(run.data.tags["trial"])]
        assert run.data.metrics["inner_loss"] == pytest.approx(row.inner_loss)
        assert float(run.data.params["learning_rate"]) == row.learning_rate
        assert len(client.get_metric_history(run.info.run_id, "validation_loss")) == row.epochs_run
        for score in (
            first.scores[(first.scores.task == task) & (first.scores.regime == regime)]
            .dropna()
            .itertuples()
        ):
            assert arm.data.metrics[f"{score.metric}_{score.trait}"] == pytest.approx(
                score.value, abs=1e-4
            )


def test_a_second_run_trains_nothing_and_adds_no_run(study, first, monkeypatch):
    workspace = first.folder.parent
    fits, runs = (
        stored(workspace, "fits"),
        [run.to_dictionary() for run in mlflow_runs(workspace)[1]],
    )
    second = raytraits.tune(study, out=workspace)
    pd.testing.assert_frame_equal(first.predictions, second.predictions, check_exact=True)
    assert stored(workspace, "fits") == fits
    monkeypatch.undo()
    raytraits.report(first.folder)
    assert [run.to_dictionary() for run in mlflow_runs(workspace)[1]] == runs
    assert not (workspace / "earlier").exists()


def test_other_settings_move_earlier_results_aside(first, copy):
    workspace = copy.parent / "runs"
    raytraits.tune(copy, out=workspace, overrides=BASELINE_ONLY)
    (earlier,) = (workspace / "earlier").iterdir()
    assert (earlier / "scores.csv").read_bytes() == (first.folder / "scores.csv").read_bytes()
    marks = [run.data.tags.get("results") for run in mlflow_runs(workspace)[1]]
    assert (marks.count("latest"), marks.count("earlier")) == (2, 5 + 2)


def test_a_changed_photo_and_rating_recompute_exactly_what_depends_on_them(first, copy):
    workspace, photo = copy.parent / "runs", copy.parent / "photos" / "main-0007_0.jpg"
    before = {kind: stored(workspace, kind) for kind in ("photos", "fits")}
    cv2.imwrite(photo, cv2.imread(photo)[:, ::-1])
    edit_ratings(
        copy, lambda t: t.assign(attractiveness=t.attractiveness.mask(t.image == photo.name, 1))
    )
    second = raytraits.tune(copy, out=workspace, overrides=BASELINE_ONLY)
    # The one fold that only tests this face repeats the refit that predicts it, and no trial.
    written = {kind: len(stored(workspace, kind).items() - before[kind].items()) for kind in before}
    assert written == {"photos": 1, "fits": 2 * (3 + 1) + 1}
    own = "regime == 'baseline' and task == 'regression'"
    old, new = (
        results.predictions.query(own).set_index(["image", "trait"]) for results in (first, second)
    )
    same_fold = old.fold == old.fold[photo.name].iloc[0]
    assert set(old[same_fold & (old.prediction != new.prediction)].reset_index().image) == {
        photo.name
    }

    assert raytraits.cache(out=workspace, prune=True).unused["fits"] > 0
    needed = stored(workspace, "fits")
    raytraits.tune(copy, out=workspace, overrides=BASELINE_ONLY)
    assert len(needed) == 3 * (3 + 1) and stored(workspace, "fits") == needed


def test_photos_and_checkpoints_on_s3_let_a_new_machine_finish_without_training(
    aws, study, first, tmp_path, capsys
):
    where = {"LocationConstraint": "us-west-2"}
    aws.client("s3").create_bucket(Bucket="faces", CreateBucketConfiguration=where)
    for path in (study.parent / "photos").iterdir():
        S3Folder("s3://faces/data/photos").put(path.name, path.read_bytes())
    own = first.predictions.query("regime == 'baseline' and task == 'regression'")
    for machine in ("lost", "new"):
        capsys.readouterr()
        results = raytraits.tune(
            study,
            data="s3://faces/data",
            checkpoints="s3://faces/checkpoints",
            out=with_photos_of(first.folder.parent, tmp_path / machine),
            overrides=BASELINE_ONLY,
        )
        assert list(results.predictions.query("regime == 'baseline'").prediction) == list(
            own.prediction
        )
        assert ("Tuning: nothing new" in capsys.readouterr().err) == (machine == "new")


def test_an_unreachable_tracking_server_costs_no_results_and_report_fills_it_in(
    copy, tmp_path, monkeypatch, capsys
):
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{nobody.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        results = raytraits.tune(copy, out=copy.parent / "runs", overrides=BASELINE_ONLY)
    assert len(results.scores) > 0 and "MLflow could not be written" in capsys.readouterr().err
    shutil.rmtree(copy.parent / "runs" / "cache")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    raytraits.report(results.folder)
    assert run_counts(mlflow_runs(tmp_path)[1]) == {"selected": 1, "arm": 1, "fold": 3, "trial": 9}


def test_repeats_cut_new_folds_and_keep_the_first(first, copy):
    overrides = BASELINE_ONLY | {"repeats": 2}
    repeated = raytraits.tune(copy, out=copy.parent / "runs", overrides=overrides)
    own = "regime == 'baseline' and task == 'regression'"
    once, again = (rows for _, rows in repeated.predictions.query(own).groupby("repeat"))
    assert list(once.prediction) == list(first.predictions.query(own).prediction)
    assert len(again) == len(once) and (again.groupby("person").fold.nunique() == 1).all()
    assert set(once.person[once.fold == 0]) != set(again.person[again.fold == 0])


def test_models_are_safetensors_that_say_what_they_predict(first):
    files = sorted(first.folder.glob("models/*/*"))
    assert len(files) == 18
    with safe_open(files[0], "numpy") as model:
        about = json.loads(model.metadata()["raytraits"])
        assert model.get_tensor("head.weight").shape == (3, 16)
    assert about["traits"] == TRAITS and "never anyone's character" in about["notice"]


def test_every_photos_status_is_recorded_and_no_target_person_is_pretrained_on(copy):
    photos, extra = copy.parent / "photos", copy.parent / "extra"
    (photos / "main-0000_0.jpg").unlink()
    (photos / "main-0000_0.jpg").symlink_to("nowhere")
    cv2.imwrite(photos / "main-0000_1.jpg", np.tile(np.arange(200, dtype=np.uint8), (200, 1)))
    shutil.copy(photos / "main-0001_0.jpg", photos / "main-0002_0.jpg")
    (photos / "main-0003_0.jpg").unlink()

    draw_dataset(extra, "extra", Drawn(people=8, photos_each=2), (1, 7))
    cv2.imwrite(
        extra / "extra-0000_0.jpg", cv2.resize(cv2.imread(photos / "main-0005_0.jpg"), (300, 300))
    )
    shutil.copy(photos / "main-0000_1.jpg", extra / "extra-0002_0.jpg")
    table = pd.read_csv(extra / "ratings.csv").replace({"person": {"extra-0001": "MAIN-0006"}})
    table.to_csv(extra / "ratings.csv", index=False)
    source = {"images": "extra", "ratings": "extra/ratings.csv", "image_column": "image"}
    source |= {"person_column": "person", "scale": [1, 7], "traits": ["dominance"]}
    overrides = {"datasets.extra": source, "regimes": {"serial": ["extra", "more"]}, "trials": 0}
    # The same people again, without the copied photo.
    (shutil.copytree(extra, copy.parent / "more") / "extra-0000_0.jpg").unlink()
    overrides["datasets.more"] = source | {"images": "more"}
    results = raytraits.tune(copy, out=copy.parent / "runs", overrides=overrides)

    more = results.faces.dataset == "more"
    assert set(results.faces.status[more & (results.faces.person == "extra-0000")]) == {"dropped"}
    noted = results.faces[(results.faces.reason != "") & ~more]
    assert {row.image: (row.status, row.reason[:19]) for row in noted.itertuples()} == {
        "main-0000_0.jpg": ("dropped", "the file is empty, "),
        "main-0000_1.jpg": ("kept", "no face found; fram"),
        "extra-0000_0.jpg": ("dropped", "this photo, or anot"),
        "extra-0000_1.jpg": ("dropped", "this photo, or anot"),
        "extra-0001_0.jpg": ("dropped", "the target set has "),
        "extra-0001_1.jpg": ("dropped", "the target set has "),
        "extra-0002_0.jpg": ("dropped", "no face found"),
        "extra-0002_1.jpg": ("dropped", "this photo, or anot"),
    }
    assert set(results.predictions.image) == set(
        results.faces.query("dataset == 'main' and status == 'kept'").image
    )
    assert set(results.predictions.group[results.predictions.person == "main-0002"]) == {
        "main-0001"
    }


def test_two_train_workers_match_one_with_uneven_last_batches():
    images, labels = toy_faces()
    labels[::4, 0] = np.nan
    plain = {"epochs": 2, "dropout": 0, "batch_size": 10}
    # The last batches hold three faces, and one, which leaves the second worker none.
    fits = [
        toy_fit(labels, 23, optimizer="sgd", **plain),
        toy_fit(labels, 21, optimizer="adam", **plain),
    ]
    weighted = replace(fits[0].training, weights=np.linspace(1, 2, 23, dtype=np.float32))
    fits.append(replace(fits[0], training=weighted))
    mailbox = Mailbox()

    def work(member):
        mailbox.put(
            f"rank {member.rank}", [train(fit, images, device=member.device) for fit in fits]
        )

    assert run_on_group(packed(work, VERSIONS), 2, "cpu") is None
    members = mailbox.take_all("rank")
    assert len(members) == 2
    for outcomes in members:
        for fit, shared in zip(fits, outcomes, strict=True):
            alone = train(fit, images)
            assert_same_weights(alone.model, shared.model, tolerance=1e-5)
            assert shared.training_loss == pytest.approx(alone.training_loss, rel=1e-5)
            assert shared.validation_loss == pytest.approx(alone.validation_loss, rel=1e-5)
