import socket

import pytest

from raytraits import RaytraitsError
from raytraits.engine.attempts import Attempts, cause_in
from raytraits.engine.cache import Cache
from raytraits.engine.cluster import find_cluster, reachable
from raytraits.engine.hardware import Hardware
from raytraits.engine.jobs import Job
from raytraits.engine.pretrain import group_size, share_out
from raytraits.study.reading import load_study
from tests.toys import toy_faces, toy_fit

SOURCES = ["gallery", "survey", "lab"]


def test_gpus_are_divided_among_independent_chains_and_a_study_keeps_its_share(tmp_path):
    def size(name, gpus, chains):
        regimes = {f"regime{number}": [source] for number, source in enumerate(SOURCES[:chains])}
        study = load_study("demo", overrides={"regimes": regimes})[1]
        return group_size(name, study, Hardware(64, gpus), Cache(tmp_path))

    assert [size("a", 0, 1), size("b", 4, 1), size("c", 4, 2), size("d", 2, 3)] == [1, 4, 2, 1]
    assert [size("b", 4, 2), size("b", 8, 1), size("b", 3, 1)] == [4, 4, 3]


def test_a_job_fails_after_five_lost_attempts_and_a_badly_set_up_node_stops_the_study():
    attempts = Attempts(print)
    outcomes = [attempts.lose("job", cause_in("torch.OutOfMemoryError: CUDA")) for _ in range(5)]
    assert outcomes[:4] == [None] * 4 and "out of memory" in outcomes[4].reason
    with pytest.raises(RaytraitsError, match=r"^Node 1 is wrong"):
        attempts.lose(
            "other", cause_in("Traceback\nraytraits.errors.RaytraitsError: Node 1 is wrong")
        )


def test_lanes_keep_a_stage_behind_its_parent_and_balance_the_work():
    labels = toy_faces()[1]
    plan = [("a", None, 1), ("b", None, 5), ("a2", "a", 2), ("c", "stored", 1), ("a3", "a", 3)]
    jobs = [Job(key, toy_fit(labels, epochs=epochs), parent, True) for key, parent, epochs in plan]

    def lanes(most):
        return [[job.key for job in lane] for lane in share_out(jobs, most)]

    assert lanes(2) == [["a", "a2", "a3"], ["b", "c"]]
    assert lanes(9) == [["a", "a2", "a3"], ["b"], ["c"]]
    assert lanes(0) == []


def test_the_autoscalers_reach_respects_both_limits():
    kinds = {
        "head": {"resources": {"CPU": 2}, "max_workers": 0},
        "cpu": {"resources": {"CPU": 8}, "max_workers": 9},
        "gpu": {"resources": {"CPU": 4, "GPU": 2}, "max_workers": 2},
    }
    config = {"head_node_type": "head", "max_workers": 3, "available_node_types": kinds}
    assert reachable(config, Hardware(2, 0)) == Hardware(18, 4)
    assert reachable({}, Hardware(3, 1)) == Hardware(3, 1)


def test_only_a_running_cluster_of_this_user_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.setenv("RAY_ADDRESS", "")
    (tmp_path / "ray").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = f"127.0.0.1:{head.getsockname()[1]}"
        (tmp_path / "ray" / "ray_current_cluster").write_text(address)
        assert (find_cluster(None), find_cluster("auto"), find_cluster("local")) == (
            address,
            address,
            None,
        )
        with monkeypatch.context() as other_account:
            other_account.setattr("os.getuid", lambda: 12345)
            assert find_cluster(None) is None
    assert find_cluster(None) is None
    for wrong, cause in [
        ("auto", "No Ray cluster"),
        (address, "Nothing answers"),
        (f"ray://{address}", "nodes"),
    ]:
        with pytest.raises(RaytraitsError, match=cause):
            find_cluster(wrong)
