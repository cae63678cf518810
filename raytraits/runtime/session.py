"""Starts or joins Ray, with its unsafe and noisy defaults turned off."""

import gc
import logging
import os
import secrets
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from raytraits.errors import RaytraitsError
from raytraits.own_files import scratch_folder
from raytraits.runtime import compat

SCRATCH = Path("/tmp")  # not TMPDIR, since Ray's socket paths must fit in about 100 characters
DRIVER_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # would upload the current folder, photos included
    "RAY_ENABLE_AUTO_CONNECT": "0",  # a call after shutdown would start a Ray with every default
    "RAY_AIR_NEW_OUTPUT": "0",  # the new one prints even at verbose=0
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # raytraits saves its own checkpoints
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the cache, not Tune's state, is what a rerun uses
}
LOCAL_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: listen on loopback only
    "RAY_AUTH_MODE": "token",  # other accounts on this machine can reach loopback too
    "RAY_worker_niceness": "0",
}


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def collect_rarely() -> Callable[[], None]:
    """Spare large imports the search for garbage, a fifth of their time. Return what undoes it."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    return lambda: gc.set_threshold(*before)


@contextmanager
def local_ray(cpus: int, gpus: int) -> Iterator[None]:
    token = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with (
        environment(DRIVER_ENVIRONMENT | LOCAL_ENVIRONMENT | token),
        scratch_folder(SCRATCH, "raytraits-") as scratch,  # for logs, sockets and spilled objects
        compat.settings_read_again(),
        ExitStack() as stack,
    ):
        import ray

        stack.callback(_stop_ray)
        with environment({"HOME": str(_private_home(scratch))}), compat.no_idle_services():
            ray.init(
                "local",
                num_cpus=cpus,
                num_gpus=gpus,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.CRITICAL,
                **compat.temporary_files_in(scratch),
            )
        stack.enter_context(compat.no_notices_from_nodes())
        yield


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    with environment(DRIVER_ENVIRONMENT), ExitStack() as stack:
        import ray

        try:
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise RaytraitsError(f"No Ray cluster could be joined at {address}: {error}") from None
        stack.callback(_stop_ray)
        stack.enter_context(compat.no_notices_from_nodes())
        yield


@contextmanager
def quiet_ray() -> Iterator[None]:
    """Silence Ray's warnings, and the log handler that each of its libraries installs."""
    with warnings.catch_warnings(), ExitStack() as stack:
        for logger in map(logging.getLogger, ("ray", "ray.data", "ray.train", "ray.tune")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", module=r"ray\b")
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        yield


def _stop_ray() -> None:
    """Ray ends the process if another thread collects Ray Data's garbage while it is stopping."""
    import ray

    with ExitStack() as stack:
        if gc.isenabled():
            stack.callback(gc.enable)
        gc.disable()
        ray.shutdown()


def _private_home(scratch: Path) -> Path:
    """Make a stand-in HOME for Ray's processes, with links to everything in the real one.

    Ray asks cloud metadata addresses where it runs, even with usage statistics off, unless HOME
    holds a bootstrap file.
    """
    home = scratch / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / ".ray").mkdir()
    for entry in Path.home().glob("*"):
        if not (home / entry.name).exists():
            (home / entry.name).symlink_to(entry)
    return home
