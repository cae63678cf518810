"""What a rerun does to MLflow's records, and to what users have added to them."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlparse

import pytest

from raytraits.models.fit import Outcome
from raytraits.results.stored import load_stored
from raytraits.study.reading import load_study
from raytraits.tracking.attachments import FILES
from tests.studies import mlflow_runs, read, run_counts, stored_results
from tests.tracking.workspaces import OLD, old_workspace, record, with_results, with_trials

VIEW = "mlflow.sharedViewState."
SEARCH = ("model", "regime", "repeat", "fold")


def written_up(folder):
    for name in FILES:
        if not (folder / name).exists():
            (folder / name).write_text("as first written")
    return load_stored(folder)


def named(runs, name):
    (run,) = (run for run in runs if run.info.run_name == name)
    return run


def attached(run):
    return Path(urlparse(run.info.artifact_uri).path)


def winners(runs):
    tags = (run.data.tags for run in runs if run.data.tags.get("winner") == "yes")
    return sorted((t["model"], t["task"], t["regime"], t["fold"], t["trial"]) for t in tags)


def winners_in(trials):
    won = trials.query("winner")[["model", "task", "regime", "fold", "trial"]].astype(str)
    return sorted(won.itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Trial n took n minutes, so that of trial 0 is unknown."""

    def timed(trial):
        return replace(trial, outcome=replace(trial.outcome, seconds=60 * trial.number))

    workspace = tmp_path_factory.mktemp("runs")
    record(with_trials(written_up(stored_results(workspace)), timed), workspace)
    return workspace


@pytest.fixture
def workspace(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "copy")


def test_trials_have_their_place_winner_and_true_duration_or_none(workspace):
    record(load_stored(workspace / "small"), workspace)  # which knows no duration
    runs = mlflow_runs(workspace)[1]
    assert winners(runs) == winners_in(read(workspace, "trials"))
    assert named(runs, "trial 2, fold 1, serial (cnn, regression)").data.tags["trial"] == "2"
    for run in runs:
        minutes = int(run.data.tags.get("trial", 0))
        assert run.info.end_time == (run.info.start_time + 60_000 * minutes if minutes else None)


def test_a_trial_with_other_settings_is_kept_with_its_note_and_no_longer_wins(workspace):
    client, runs = mlflow_runs(workspace)
    before = next(r for r in runs if r.data.tags.get("winner") and r.data.tags["trial"] == "2")
    client.set_tag(before.info.run_id, "mlflow.note.content", "my note")

    def retried(verdict):
        *trials, last = verdict.trials
        last = replace(last, settings=last.settings | {"dropout": 0.123})
        return replace(verdict, trials=[*trials, last], winner=trials[0])

    for _ in range(2):
        record(with_results(load_stored(workspace / "small"), retried), workspace)
    runs = mlflow_runs(workspace)[1]
    assert run_counts(runs) == {"selected": 1, "arm": 4, "fold": 12, "trial": 36, "replaced": 12}
    assert [winner[-1] for winner in winners(runs)] == ["0"] * 12
    (after,) = (run for run in runs if run.info.run_id == before.info.run_id)
    assert after.data.tags["mlflow.note.content"] == "my note"


def test_a_new_report_keeps_what_users_added_and_touches_no_other_workspace(workspace, recorded):
    client, runs = mlflow_runs(workspace)
    arm = named(runs, "transfer (cnn, regression)").info
    mine = {"mlflow.note.content": "my note", "results": "published", "reason": "mine", "a": "b"}
    for name, value in mine.items():
        client.set_tag(arm.run_id, name, value)
    client.log_param(arm.run_id, "room", "12")
    client.update_run(arm.run_id, name="my best")
    view = json.loads(client.get_experiment(arm.experiment_id).tags[VIEW + "arms"])
    edited = json.dumps(view | {"state": "{}"})
    client.set_experiment_tag(arm.experiment_id, VIEW + "arms", edited)
    files = workspace / "mlflow-artifacts" / arm.run_id / "artifacts"
    (files / "model-card.md").write_text("my card")
    curve = client.get_metric_history(arm.run_id, "stage_1_training_loss")

    (workspace / "small" / "report.html").write_text("rewritten")
    record(load_stored(workspace / "small"), workspace)

    after = mlflow_runs(workspace)[1]
    assert {run.info.run_id for run in after} == {run.info.run_id for run in runs}
    kept = named(after, "my best").data
    assert mine.items() <= kept.tags.items() and kept.params["room"] == "12"
    assert client.get_experiment(arm.experiment_id).tags[VIEW + "arms"] == edited
    assert len(client.get_metric_history(arm.run_id, "stage_1_training_loss")) == len(curve) > 0
    assert [path.read_text() for path in files.glob("earlier/*/*")] == ["my card"]
    assert (files / "report.html").read_text() == "rewritten"
    originals = recorded.glob("mlflow-artifacts/*/artifacts/report.html")
    assert {path.read_text() for path in originals} == {"as first written"}


def test_attachments_that_left_the_results_go_unless_they_are_the_users(workspace):
    folder = workspace / "small"
    (folder / "figures").mkdir()
    extras = [folder / name for name in ("explanations.csv", "figures/a.png", "figures/b.png")]
    for path in extras:
        path.write_text("explained")
    record(load_stored(folder), workspace)
    files = attached(named(mlflow_runs(workspace)[1], "selected (regression)"))
    assert (files / "explanations.csv").exists()
    for name in ("b.png", "mine.png"):
        (files / "figures" / name).write_text("mine")
    for path in extras:
        path.unlink()

    record(load_stored(folder), workspace)

    assert not list(workspace.glob("mlflow-artifacts/*/artifacts/explanations.csv"))
    figures = workspace.glob("mlflow-artifacts/*/artifacts/figures/*")
    assert sorted((f.name, f.read_text()) for f in figures) == [
        ("b.png", "mine"),
        ("mine.png", "mine"),
    ]


def test_a_trial_that_lost_with_a_lower_loss_says_why(workspace):
    def verdicts(change):
        record(with_results(load_stored(workspace / "small"), change), workspace)
        tags = [run.data.tags for run in mlflow_runs(workspace)[1]]
        return {(t["trial"], t["winner"]) for t in tags if "winner" in t}

    def won_by_last(result):
        fits = [("complete", 0.1), ("pruned", 0.2), ("complete", 0.3)]
        trials = [
            replace(trial, outcome=Outcome(status, validation_loss=(loss,)))
            for trial, (status, loss) in zip(result.trials, fits, strict=True)
        ]
        return replace(result, trials=trials, winner=trials[2])

    refit = "no: its refit on all training faces failed"
    assert verdicts(won_by_last) == {("0", refit), ("1", "no: it was pruned"), ("2", "yes")}
    assert verdicts(lambda v: replace(v := won_by_last(v), winner=v.trials[0])) == {("0", "yes")}


def test_only_a_parameter_with_another_value_makes_a_new_run_of_the_same_results(workspace):
    stored = load_stored(workspace / "small")

    def arms(**changes):
        record(replace(stored, study=stored.study.model_copy(update=changes)), workspace)
        runs = mlflow_runs(workspace)[1]
        assert run_counts(runs)["trial"] == 36  # the latest only
        runs = [run for run in runs if "results" in run.data.tags]
        return len(runs), {r.info.run_id for r in runs if r.data.tags["results"] == "latest"}

    _, first = arms()
    assert arms(space={}, pretraining=replace(stored.study.pretraining, workers=1)) == (5, first)
    count, latest = arms(workers_per_fit=2)
    assert count == 10 and len(latest - first) == 5
    assert arms() == (10, first)


def test_release_03s_runs_are_found_again_and_closed_form_fits_have_no_networks_settings(tmp_path):
    workspace = old_workspace(tmp_path, "0.3")
    stored = written_up(workspace / "borrowing")
    ran = tmp_path / "borrowing.yaml"  # it was in /tmp/lab, as the runs' parameters say
    ran.write_text(ran.read_text().replace("./tiny-siglip", "/tmp/lab/tiny-siglip"))
    stored = replace(stored, study=load_study(ran)[1])
    client, before = mlflow_runs(workspace, "borrowing")
    borrowed = named(before, "kernel borrowed (regression)").info.run_id
    client.log_param(borrowed, "my.room", "12")
    client.set_tag(borrowed, "mine", "yes")

    for name in ("borrowing", "borrowing", "anew"):
        record(stored, workspace, name)

    after, anew = (mlflow_runs(workspace, name)[1] for name in ("borrowing", "anew"))
    assert {run.info.run_id for run in after} == {run.info.run_id for run in before}
    latest = [run for run in after if run.data.tags.get("results") == "latest"]
    assert len(latest) == 6
    assert "space.top_layers" in named(latest, "kernel baseline (regression)").data.params
    assert not [name for run in after for name in run.data.tags if "pretraining" in name]
    trial = named(after, "trial 1, fold 0 of repeat 1, kernel borrowed (regression)").data.tags
    assert trial["place"] == named(anew, trial["mlflow.runName"]).data.tags["place"]
    closed = [run.data for run in anew if run.data.tags["model"] in ("kernel", "landmarks")]
    names = " ".join(name for data in closed for name in [*data.params, *data.tags])
    assert not re.search("pretraining|epoch|optimizer|dropout|pruning|workers|validation", names)
    assert "pruning" in named(anew, "cnn baseline (regression)").data.params

    trials = stored.trials.query("model != 'cnn'")
    by_search = trials.inner_loss.where(trials.winner).groupby([trials[c] for c in SEARCH])
    lower = trials[trials.inner_loss < by_search.transform("max")]
    why = "no: it did not beat trial 0 by 3 standard errors, or its refit failed"
    assert [data.tags.get("winner") for data in closed].count(why) == len(lower) > 0


def test_the_first_releases_records_gain_winners_and_models_and_lose_nothing(tmp_path):
    workspace = old_workspace(tmp_path)
    for name in ("tiny-siglip", "tiny-dino"):
        shutil.copytree(tmp_path / name, workspace / OLD / "models" / "encoders" / name)
    client, before = mlflow_runs(workspace, OLD)
    study = before[0].info.experiment_id
    trial = next(run for run in before if run.data.tags["level"] == "trial").info.run_id
    client.update_run(trial, name="my trial")
    views = client.get_experiment(study).tags
    edited = json.dumps(json.loads(views[VIEW + "arms"]) | {"updatedAt": 1})
    client.set_experiment_tag(study, VIEW + "arms", edited)

    stored = written_up(workspace / OLD)
    as_read = stored.provenance | {"notice": "as it was read"}

    record(replace(stored, provenance=as_read), workspace, OLD)

    copies = workspace.glob("mlflow-artifacts/**/provenance.json")  # also any in earlier/
    assert [json.loads(path.read_text()) for path in copies] == [as_read] * 20
    after = {run.info.run_id: run for run in mlflow_runs(workspace, OLD)[1]}
    assert len(after) == len(before) and after[trial].info.run_name == "my trial"
    for old in before:
        new = after[old.info.run_id]
        assert old.data.params.items() <= new.data.params.items()
        assert old.data.tags.keys() <= new.data.tags.keys()
        assert old.data.metrics.keys() <= new.data.metrics.keys()
        assert old.data.tags["level"] != "trial" or not new.info.end_time
    assert winners(after.values()) == winners_in(read(workspace, "trials", OLD))
    views = client.get_experiment(study).tags
    assert views[VIEW + "arms"] == edited and "winner" in views[VIEW + "trials"]

    def models(workspace):
        found = mlflow_runs(workspace, OLD)[0].search_logged_models([study])
        return {model.params["task"]: model for model in found}, len(found)

    logged, count = models(workspace)
    run = client.get_run(logged["regression"].source_run_id)
    assert count == 2 and run.info.run_name == "selected (regression)"
    assert [output.model_id for output in run.outputs.model_outputs] == [
        logged["regression"].model_id
    ]
    assert {m.key: m.value for m in logged["regression"].metrics}["R2"] == run.data.metrics["R2"]
    assert (attached(run) / "model" / "MLmodel").is_file()

    moved = shutil.copytree(workspace, tmp_path / "moved")
    shutil.rmtree(workspace / "mlflow-artifacts")
    record(load_stored(moved / OLD), moved, OLD)
    logged, count = models(moved)
    places = [Path(urlparse(model.artifact_location).path) for model in logged.values()]
    assert count == 2 and all((place / "MLmodel").is_file() for place in places)
