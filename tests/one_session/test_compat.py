"""Each of these fails if Ray changes a private name that runtime/compat.py relies on."""

import inspect
import re
from pathlib import Path
from unittest.mock import Mock

import pytest
import ray
from ray import tune
from ray._private import ray_constants, services, worker
from ray.train import ScalingConfig

import raytraits
from raytraits.runtime import compat


def test_no_other_module_uses_a_private_name_of_rays():
    private = re.compile(
        r"\bray(\.\w+)*\.(_|v2)|temporary_state|_actor_cache|pickled_error|_temp_dir"
    )
    sources = Path(raytraits.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if private.search(path.read_text())] == ["compat.py"]


def test_the_session_listens_on_loopback_with_a_token_in_its_own_folder():
    from ray._raylet import AuthenticationTokenLoader

    assert "ENABLE_RAY_CLUSTER" in inspect.getsource(services)
    assert not ray_constants.ENABLE_RAY_CLUSTER and ray.util.get_node_ip_address() == "127.0.0.1"
    assert AuthenticationTokenLoader.instance().has_token()
    assert Path(worker.global_worker.node.get_temp_dir_path()).name.startswith("raytraits-")


def test_ray_still_reads_the_switch_for_its_notices():
    assert not worker._worker_logs_enabled
    assert "_worker_logs_enabled" in inspect.getsource(worker.print_worker_logs)


def test_a_trial_tells_whether_it_has_an_actor_and_what_it_raised(tmp_path):
    seen = []

    def fail(config):
        raise KeyError("this one")

    class Watcher(tune.Callback):
        def on_step_begin(self, iteration, trials, **info):
            seen.extend(compat.has_actor(trial) for trial in trials)

        def on_trial_error(self, iteration, trials, trial, **info):
            seen.append(compat.error_of(trial))

    run = tune.RunConfig(storage_path=str(tmp_path), callbacks=[Watcher()], verbose=0)
    tune.Tuner(fail, run_config=run).fit()
    assert seen[0] is False and True in seen and any(isinstance(one, KeyError) for one in seen)


def test_tune_hands_a_memory_kill_to_the_trial_only_with_our_patch():
    from ray.air.execution._internal.actor_manager import RayActorManager

    def fail():
        task, killed = Mock(), ray.exceptions.OutOfMemoryError("")
        RayActorManager._actor_task_failed(Mock(), tracked_actor_task=task, exception=killed)
        return task._on_error.call_args.args[1]

    with pytest.raises(RuntimeError, match="unexpected exception"):
        fail()
    with compat.memory_kills_as_deaths():
        assert isinstance(fail(), ray.exceptions.ActorDiedError)


def test_a_local_trainer_lacks_only_the_callback_that_cleans_placement_groups():
    def callbacks(is_local):
        trainer = compat.trainer_class(is_local)(print, scaling_config=ScalingConfig(num_workers=1))
        return {type(one).__name__ for one in trainer._create_default_callbacks()}

    assert callbacks(False) - callbacks(True) == {"PlacementGroupCleanerCallback"}


def test_the_session_runs_no_usage_reporter_autoscaler_or_log_forwarder():
    assert set(worker.global_worker.node.all_processes) == {"gcs_server", "raylet"}


def test_tune_keeps_a_second_idle_actor_only_when_told():
    from ray.tune.execution import tune_controller

    assert "self._actor_cache = _ObjectCache(" in inspect.getsource(tune_controller)
    cache, trial = tune_controller._ObjectCache(), Mock(placement_group_factory="a core")
    assert [cache.cache_object("a core", actor) for actor in "ab"] == [True, False]
    compat.keep_idle_actors(Mock(_actor_cache=cache), trial, 2)
    assert cache.cache_object("a core", "b") and not list(cache.flush_cached_objects())
