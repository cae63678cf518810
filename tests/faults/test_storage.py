"""Full disks, damaged entries, a shared workspace and too little memory."""

import shutil
import subprocess

from tests.faults.harness import Run, assert_as_if_undisturbed
from tests.studies import SMALL_CNN, read, stored, write_study


def test_a_full_disk_and_damaged_entries_cost_only_their_own_work(
    study, reference, pretrained, tmp_path
):
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=30m", "tmpfs", disk], check=True)
    try:
        workspace = shutil.copytree(pretrained, disk / "runs")
        run = Run(study, workspace, "--cpus", 2)
        run.until(lambda: len(stored(workspace, "fits")) > 14)
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
        assert "The disk is full" in run.finish(status=2)
        (disk / "filler").unlink()

        damaged = [
            max(workspace.glob(f"cache/{kind}/*/*"), key=lambda p: p.stat().st_mtime_ns)
            for kind in ("photos", "stacks", "fits")
        ]
        for number, path in enumerate(damaged):
            content = path.read_bytes()
            path.write_bytes(content[:-99] + bytes(99 * (number % 2)))
        kept = {
            key: time for key, time in stored(workspace, "fits").items() if key != damaged[2].name
        }
        assert "Preparing: 1 photos" in Run(study, workspace, "--cpus", 2).finish()
        assert kept.items() <= stored(workspace, "fits").items()
        assert_as_if_undisturbed(workspace, reference)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_studies_started_at_once_share_a_workspace(study, reference, pretrained):
    other = shutil.copy(study, study.with_name("other.yaml"))
    runs = [Run(file, pretrained, "--cpus", 2) for file in (study, study, other)]
    outputs = [run.finish() for run in runs]
    assert sum("waiting for it" in output for output in outputs) == 1
    assert_as_if_undisturbed(pretrained, reference)
    assert_as_if_undisturbed(pretrained, reference, "other")


def test_running_out_of_memory_fails_that_trial_only(isolated, tmp_path):
    # One face takes 67 MB in the first layer, so training on all at once exceeds the limit.
    cnn = SMALL_CNN | {
        "image_size": 128,
        "first_channels": 1024,
        "second_channels": 1,
        "kernel_size": 1,
    }
    study = write_study(
        tmp_path,
        regimes={"baseline": []},
        folds=2,
        trials=2,
        cnn=cnn,
        training={"epochs": 1, "batch_size": 100, "learning_rate": 1e-6},
        space={"batch_size": [1]},
    )
    limit = ["prlimit", "--data=3800000000"]
    output = Run(study, tmp_path / "runs", "--cpus", 2, prefix=limit).finish()
    assert "2 of 4 trials failed; the first, of baseline: out of memory" in output
    trials = read(tmp_path / "runs", "trials")
    assert (
        list(trials.status) == ["failed", "complete"] * 2
        and list(trials.winner) == [False, True] * 2
    )
