"""The command as a user types it, each run with a Ray of its own."""

import os
import subprocess
import sys

import pytest

from tests.studies import (
    TRAITS,
    mlflow_runs,
    read,
    run_cli,
    run_counts,
    with_photos_of,
    write_study,
)

REGIMES = ["baseline", "transfer", "serial", "parallel"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder / "runs", run_cli("tune", cwd=folder)


def test_in_the_demo_every_regime_clearly_beats_the_floor(demo):
    workspace, run = demo
    assert run.returncode == 0, run.stderr
    scores = (
        read(workspace, "scores", "demo").query("metric == 'r2'").set_index(["regime", "trait"])
    )
    for regime in REGIMES:
        assert scores.low[regime, "mean"] > scores.high["floor", "mean"] + 0.25
        assert all(scores.low[regime, trait] > scores.high["floor", trait] for trait in TRAITS)
    assert run_counts(mlflow_runs(workspace, "demo")[1]) == {
        "selected": 1,
        "arm": 4,
        "fold": 20,
        "trial": 80,
    }


def test_the_terminal_shows_progress_a_table_and_the_next_command_but_no_ray_log(demo):
    _, run = demo
    assert "Tuning: 100 fits in " in run.stderr
    assert all(word in run.stdout for word in [*REGIMES, *TRAITS, "floor (mean)"])
    assert run.stdout.strip().endswith("raytraits ui")
    assert not any(
        word in run.stdout + run.stderr for word in ("INFO", "WARN", "Warning", "pid=", "Trial")
    )


def test_every_output_of_the_demo_says_that_the_faces_are_drawn_and_character_is_not_told(demo):
    workspace, run = demo
    files = [
        path
        for path in (workspace / "demo").rglob("[!.]*.*")
        if path.suffix not in (".png", ".pdf")
    ]
    texts = [
        path.read_bytes().decode(errors="ignore") for path in files if path.stem != "subgroups"
    ]
    texts += [run.data.tags["mlflow.note.content"] for run in mlflow_runs(workspace, "demo")[1]]
    assert len(texts) > 20 + 105
    assert all("drawn" in text and "character" in text for text in [*texts, run.stdout])


def test_a_finished_study_run_again_needs_no_ray(demo):
    workspace, first = demo
    again = run_cli("tune", cwd=workspace.parent, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in again.stderr.splitlines()}
    assert "pandas" in imported and not imported & {
        "ray",
        "raytraits.models.training.loop",
        "transformers",
    }
    assert (again.returncode, again.stdout) == (0, first.stdout)
    assert "Starting Ray" not in again.stderr


def test_the_demos_trials_have_durations_and_a_winner_in_each_fold(demo):
    trials = [run for run in mlflow_runs(demo[0], "demo")[1] if run.data.tags["level"] == "trial"]
    assert all(run.info.end_time > run.info.start_time for run in trials)
    marked = [run.data.tags for run in trials if run.data.tags.get("winner") == "yes"]
    winners = read(demo[0], "trials", "demo").query("winner")
    assert sorted((t["regime"], int(t["fold"]), int(t["trial"])) for t in marked) == sorted(
        zip(winners.regime, winners.fold, winners.trial, strict=True)
    )


def test_one_core_and_two_give_the_same_results(tmp_path):
    study = write_study(tmp_path)
    two = run_cli("tune", study, "--cpus", 2, "--out", tmp_path / "two")
    one = run_cli(
        "tune", study, "--cpus", 1, "--out", with_photos_of(tmp_path / "two", tmp_path / "one")
    )
    assert (one.returncode, two.returncode) == (0, 0), one.stderr + two.stderr
    for table in ("trials.csv", "predictions.csv"):
        assert (tmp_path / "one/small" / table).read_bytes() == (
            tmp_path / "two/small" / table
        ).read_bytes()


def test_mistakes_are_refused_before_ray_starts(tmp_path):
    study = write_study(tmp_path)
    for arguments, cause in [
        (["--set", "trails=3"], "nearest valid one is 'trials'"),
        (["--set", "datasets.main.image_column=imag"], "nearest valid one is 'image'"),
        (["--set", "folds=31"], "at least 31 different people"),
        (["--cpus", "1", "--set", "pretraining.workers=2"], "nearest valid value is 1"),
    ]:
        run = run_cli("tune", study, "--out", tmp_path / "runs", *arguments)
        assert (run.returncode, cause in run.stderr) == (2, True), run.stderr
        assert "Starting Ray" not in run.stderr and "Traceback" not in run.stderr


def test_a_users_own_folder_is_never_taken_for_results(tmp_path):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo" / "photo.jpg").touch()
    assert "not results" in run_cli("tune", "--out", tmp_path).stderr
    assert [path.name for path in (tmp_path / "demo").iterdir()] == ["photo.jpg"]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "raytraits", "tune", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert not imported & {"ray", "torch", "mlflow", "pandas", "numpy"}
    assert "character" in run.stdout


def test_mlflow_telemetry_is_off_outside_tests_too():
    code = "import raytraits.tracking.run_store, mlflow.telemetry.utils as utils\n"
    code += "print(utils.is_telemetry_disabled())"
    plain = {name: os.environ[name] for name in ("PATH", "HOME")}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=plain, text=True).strip()
        == "True"
    )
