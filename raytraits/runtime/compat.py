"""Every private name of Ray's that raytraits uses, each with its reason.

A test in test_compat.py fails when Ray changes one. Ray is imported late, because it reads its
environment variables on import.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import DEFAULT, patch


@contextmanager
def settings_read_again() -> Iterator[None]:
    """Make Ray listen on loopback and use our token, even if the caller has used Ray before.

    Ray reads the variables for both only once in each process.
    """
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()
    try:
        with patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
            yield
    finally:
        AuthenticationTokenLoader.instance().reset_cache()


def no_idle_services() -> AbstractContextManager[object]:
    """Start no usage reporter, autoscaler or log forwarder, which would take a second."""
    services = dict.fromkeys(["start_api_server", "start_monitor", "start_log_monitor"], DEFAULT)
    return patch.multiple("ray._private.node.Node", **services)


def no_notices_from_nodes() -> AbstractContextManager[object]:
    """Stop Ray from printing a page about each lost process, which log_to_driver does not."""
    return patch("ray._private.worker._worker_logs_enabled", False)


def memory_kills_as_deaths() -> AbstractContextManager[object]:
    """Make Tune fail one trial, and not the experiment, when Ray kills an actor to free memory.

    Tune expects an actor's call to fail in two ways only, and OutOfMemoryError is neither.
    """
    from ray.air.execution._internal.actor_manager import RayActorManager
    from ray.exceptions import ActorDiedError, OutOfMemoryError

    original = RayActorManager._actor_task_failed

    def task_failed(manager: Any, tracked_actor_task: Any, exception: Exception) -> None:
        killed = isinstance(exception, OutOfMemoryError)
        original(manager, tracked_actor_task, ActorDiedError() if killed else exception)

    return patch.object(RayActorManager, "_actor_task_failed", task_failed)


def temporary_files_in(folder: Path) -> dict[str, Any]:
    """Return the option of ray.init that moves Ray's folder, where faces can spill and stay."""
    return {"_temp_dir": str(folder)}


def has_actor(trial: Any) -> bool:
    """Tell whether a trial has an actor. Its public status is PENDING even while one starts."""
    return trial.temporary_state.ray_actor is not None


def keep_idle_actors(tune_controller: Any, trial: Any, count: int) -> None:
    """Make Tune keep this many more idle actors like the trial's. By itself, it keeps only one."""
    tune_controller._actor_cache.increase_max(trial.placement_group_factory, count)


def error_of(trial: Any) -> BaseException | None:
    """Return what a trial raised. Its public method gives only text, which may quote a user."""
    from ray import cloudpickle

    file = trial.pickled_error_file
    return cloudpickle.loads(Path(file).read_bytes()) if file else None


def trainer_class(is_local: bool) -> Any:
    """Return Ray's trainer without a backend, since TorchTrainer listens on every interface.

    In a local run it also lacks the callback that cleans up placement groups. That callback would
    ask the last `ray start` about them, which is another cluster.
    """
    from ray.train.v2._internal.callbacks import placement_group_callback as callbacks
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    class LocalTrainer(DataParallelTrainer):
        def _create_default_callbacks(self) -> Any:
            cleaner = callbacks.PlacementGroupCleanerCallback
            return [c for c in super()._create_default_callbacks() if not isinstance(c, cleaner)]

    return LocalTrainer if is_local else DataParallelTrainer
