"""The driver is killed or interrupted, and the same command is typed again."""

import os
import random
import re
import signal
import time

import pytest

from raytraits.store.cache import Cache
from tests.faults.harness import REFITS, TRIALS, Run, alive, assert_as_if_undisturbed, descendants
from tests.studies import stored


def finished_work(workspace):
    return stored(workspace, "photos") | stored(workspace, "fits")


def models(workspace):
    cache = Cache(workspace / "cache")
    return sum(cache.read("fits", key)[0]["model"] is not None for key in stored(workspace, "fits"))


def test_sigkill_in_every_phase_loses_only_what_was_in_flight(study, reference, tmp_path):
    moments = {
        "preparation": lambda: stored(tmp_path, "photos"),
        "pretraining": lambda: stored(tmp_path, "checkpoints"),
        "search": lambda: len(stored(tmp_path, "fits")) > 2,
        # The last cell's refit is the last fit of all; the first ones run beside other trials.
        "refit": lambda: len(stored(tmp_path, "fits")) >= TRIALS + REFITS - 1,
    }
    kept, outputs = {}, {}
    for phase, moment in moments.items():
        run = Run(study, tmp_path, "--cpus", 2)
        run.until(moment)
        run.kill()
        assert kept.items() <= finished_work(tmp_path).items()
        kept, outputs[phase] = finished_work(tmp_path), run.output
    assert "Preparing" in outputs["pretraining"] and "Preparing" not in outputs["search"]
    resumed = int(re.search(r"goes on after epoch (\d+)", outputs["search"])[1])
    assert f"Pretraining: {300 - resumed} epochs in" in outputs["search"]
    assert models(tmp_path) < 1 + REFITS

    left = 1 + TRIALS + REFITS - len(stored(tmp_path, "fits"))
    assert f"Tuning: {left} fits in" in Run(study, tmp_path, "--cpus", 2).finish()
    assert kept.items() <= finished_work(tmp_path).items()
    assert_as_if_undisturbed(tmp_path, reference)


def interrupt(run):
    family, started = run.process.children(recursive=True), time.monotonic()
    os.killpg(run.process.pid, signal.SIGINT)  # as a terminal does
    assert "The same command continues" in run.finish(status=130)
    while any(map(alive, family)) and time.monotonic() - started < 15:
        time.sleep(0.1)
    assert time.monotonic() - started < 15, [
        process.cmdline() for process in family if alive(process)
    ]


def test_ctrl_c_stops_within_seconds_and_leaves_no_process(study, reference, pretrained):
    run = Run(study, pretrained, "--cpus", 2, "--set", "pretraining.learning_rate=0.002")
    run.until(lambda: descendants(run.process, "RayTrainWorker"))
    interrupt(run)
    (pretrained / "mlflow.db").unlink(missing_ok=True)  # its transfer arm was another one

    run = Run(study, pretrained, "--cpus", 2)
    run.until(lambda: len(stored(pretrained, "fits")) > 12)
    interrupt(run)
    Run(study, pretrained, "--cpus", 2).finish()
    assert_as_if_undisturbed(pretrained, reference)


@pytest.mark.soak
def test_twenty_kills_at_random_moments_lose_nothing(study, reference, tmp_path):
    chance, kills = random.Random(0), 0

    def progress():
        return finished_work(workspace) | stored(workspace, "checkpoints")

    while kills < 20:  # on a fast machine, a study ends before that, and another begins
        workspace, kept = tmp_path / f"after-{kills}-kills", {}
        while True:
            before, run = progress(), Run(study, workspace, "--cpus", 2)
            # Every other kill waits for new work to be stored, or start-up would take most of them.
            while kills % 2 and progress() == before and run.process.poll() is None:
                time.sleep(0.02)
            time.sleep(chance.uniform(0, 0.7 if kills % 2 else 15))
            if kills == 20 or run.process.poll() is not None:
                break
            run.kill()
            kills += 1
            assert kept.items() <= finished_work(workspace).items()
            kept = finished_work(workspace)
            kinds = ("photos", "checkpoints", "fits")
            print(f"kill {kills}:", {kind: len(stored(workspace, kind)) for kind in kinds})
        run.finish()
        assert kept.items() <= finished_work(workspace).items()
        assert_as_if_undisturbed(workspace, reference)
