"""Where a study runs. On one machine, Ray starts only when there is something to compute."""

import sys
import time
from contextlib import ExitStack
from functools import cached_property
from importlib.metadata import version

import joblib

from raytraits.engine import cluster
from raytraits.engine.hardware import NOTHING, Hardware
from raytraits.engine.ray_session import DRIVER_ENVIRONMENT, environment, joined_ray, local_ray
from raytraits.errors import RaytraitsError
from raytraits.progress import Progress

JOIN_SECONDS = 600  # a new machine first installs PyTorch
WATCH_SECONDS = 5


class Compute(ExitStack):
    def __init__(self, cpus: int | None, address: str | None, progress: Progress) -> None:
        super().__init__()
        # A program that has started Ray itself keeps its own session.
        self._borrowed = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        if cpus is not None and cpus < 1:
            raise RaytraitsError(f"--cpus {cpus} is too small; the nearest valid value is 1.")
        if cpus is not None and (address not in (None, "local") or self._borrowed):
            raise RaytraitsError("--cpus does nothing on an existing Ray cluster; leave it out.")
        self._address = None if cpus or self._borrowed else cluster.find_cluster(address)
        self._cpus, self.progress = cpus, progress
        self._started = self._short = False
        self._watched_at = -float("inf")
        self.live = NOTHING  # the nodes that were there when `watch` last looked

    @property
    def is_local(self) -> bool:
        return not (self._address or self._borrowed)

    @cached_property
    def hardware(self) -> Hardware:
        """The most that the study can get, counting nodes that the autoscaler has yet to start."""
        if self.is_local:
            # joblib respects affinity and container limits, which os.cpu_count does not.
            return Hardware(self._cpus or joblib.cpu_count(), _local_gpus())
        self.start()
        config = cluster.autoscaler_config()
        self._await_machines(cluster.listed_machines(config))
        nodes, live = cluster.live_nodes(), cluster.live_hardware()
        most = cluster.reachable(config, live)
        lines = [f"Using a Ray cluster of {len(nodes)} node{'s' * (len(nodes) > 1)}:"]
        lines += [f"  {address}: {hardware}" for address, hardware in nodes]
        if most != live:
            lines.append(f"  The autoscaler can grow it to {most}.")
        self.progress.say("\n".join(lines))
        return most

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        if self._borrowed:
            self.enter_context(environment(DRIVER_ENVIRONMENT))
        elif self._address:
            self.enter_context(joined_ray(self._address))
        else:
            self.progress.say(f"Starting Ray on this machine with {self.hardware}.")
            self.enter_context(local_ray(self.hardware.cpus, self.hardware.gpus))

    def watch(self, workers: int, setting: str) -> None:
        """Call this often. It says so when work that needs `workers` is waiting for nodes."""
        if time.monotonic() - self._watched_at < WATCH_SECONDS:
            return
        self._watched_at = time.monotonic()
        live = self.live = cluster.live_hardware()
        have, unit = (live.gpus, "GPU") if self.hardware.gpus else (live.cpus, "core")
        if have < workers and not self._short:
            self.progress.say(
                f"Waiting for nodes: the next fit needs {workers} {unit}{'s' * (workers > 1)}, and "
                f"the cluster has {live}. `ray status` shows what the autoscaler is doing."
                + f" A lower {setting} would need fewer."
                * (workers > 1)
            )
        self._short = have < workers

    def _await_machines(self, listed: int) -> None:
        # Whether there are GPUs decides the cache keys, so it should not depend on who joins first.
        if (joined := len(cluster.live_nodes())) >= listed:
            return
        self.progress.say(
            f"{joined} of the cluster file's {listed} machines have joined. "
            f"Waiting up to {JOIN_SECONDS // 60} minutes for the others; `ray status` shows them."
        )
        deadline = time.monotonic() + JOIN_SECONDS
        while len(cluster.live_nodes()) < listed and time.monotonic() < deadline:
            time.sleep(1)


def _local_gpus() -> int:
    if version("torch").endswith("+cpu"):  # spares a finished study the import
        return 0
    import torch

    return torch.cuda.device_count()
