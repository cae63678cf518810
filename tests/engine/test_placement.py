import socket

import pytest

from raytraits import RaytraitsError
from raytraits.engine.cluster import find_cluster, reachable
from raytraits.engine.hardware import Hardware
from raytraits.engine.jobs import Job
from raytraits.engine.pretrain import share_out
from tests.toys import toy_faces, toy_fit


@pytest.mark.parametrize(
    ("hardware", "chains", "workers"),
    [
        (Hardware(64, 0), 1, 1),
        (Hardware(8, 4), 1, 4),
        (Hardware(8, 4), 2, 2),
        (Hardware(8, 2), 3, 1),
    ],
)
def test_gpus_are_divided_among_independent_chains(hardware, chains, workers):
    assert hardware.stage_workers(chains, batch_size=20) == workers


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
    monkeypatch.delenv("RAY_ADDRESS")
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
