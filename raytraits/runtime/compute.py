"""Starts or joins Ray for a study. On one machine, it starts only if there is work to do."""

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib.metadata import version
from typing import Any

import joblib

from raytraits.errors import RaytraitsError
from raytraits.progress import Progress
from raytraits.runtime import cluster
from raytraits.runtime.hardware import NOTHING, USUAL_GPU_BYTES, Hardware, Placement, counted
from raytraits.runtime.session import (
    DRIVER_ENVIRONMENT,
    collect_rarely,
    environment,
    joined_ray,
    local_ray,
)

JOIN_SECONDS = 600  # a new machine first installs PyTorch
WATCH_SECONDS = 5
CHECK_SECONDS = 30  # a node that takes longer is checked when its first worker starts


class Compute(ExitStack):
    def __init__(self, cpus: int | None, address: str | None, progress: Progress) -> None:
        super().__init__()
        # A program that has already started Ray keeps its own session.
        self._callers_session = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        if cpus is not None and cpus < 1:
            raise RaytraitsError(f"--cpus {cpus} is too small; the nearest valid value is 1.")
        if cpus is not None and (address not in (None, "local") or self._callers_session):
            raise RaytraitsError("--cpus does nothing on an existing Ray cluster; leave it out.")
        self._address = None if cpus or self._callers_session else cluster.find_cluster(address)
        self._cpus, self.progress = cpus, progress
        self._started = self._waiting = False
        self._watched_at = -float("inf")
        self.live = NOTHING  # the nodes that were there when `watch` last looked
        self.gpu_bytes = USUAL_GPU_BYTES  # the memory of the smallest GPU that was checked
        self._autoscaler: dict[str, Any] = {}
        self.callback(collect_rarely())
        self._ray = self.enter_context(ExitStack())

    @property
    def is_local(self) -> bool:
        return not (self._address or self._callers_session)

    @cached_property
    def hardware(self) -> Hardware:
        """The most that the study can get, counting nodes that the autoscaler has yet to start."""
        if self.is_local:
            # joblib respects affinity and container limits, which os.cpu_count does not.
            return Hardware(self._cpus or joblib.cpu_count(), _local_gpus())
        self.start()
        config = self._autoscaler = cluster.autoscaler_config()
        self._await_machines(cluster.listed_machines(config))
        nodes, live = cluster.live_nodes(), cluster.live_hardware()
        most = cluster.reachable(config, live)
        lines = [f"Using a Ray cluster of {counted(len(nodes), 'node')}:"]
        lines += [f"  {address}: {hardware}" for address, hardware in nodes]
        if most != live:
            lines.append(f"  The autoscaler can grow it to {most}.")
        self.progress.say("\n".join(lines))
        return most

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        if self._callers_session:
            self._ray.enter_context(environment(DRIVER_ENVIRONMENT))
        elif self._address:
            self._ray.enter_context(joined_ray(self._address))
        else:
            self.progress.say(f"Starting Ray on this machine with {self.hardware}.")
            self._ray.enter_context(local_ray(self.hardware.cpus, self.hardware.gpus))

    @contextmanager
    def closing_meanwhile(self) -> Iterator[None]:
        """Stop Ray, which is a second of waiting, while the block runs."""
        with ThreadPoolExecutor(1) as pool:
            closed = pool.submit(self._ray.close)
            yield
            closed.result()

    def check_gpus(self) -> None:
        """Refuse a GPU or driver that PyTorch cannot use, and record the GPUs' memory."""
        if not self.hardware.gpus:
            return
        if self.is_local:
            from raytraits.models.training.gpus import check_gpus

            self.gpu_bytes = check_gpus("this machine")
        else:
            from raytraits.runtime.worker import check_node

            sizes = cluster.on_each_gpu_node(check_node, CHECK_SECONDS)
            self.gpu_bytes = min(filter(None, sizes), default=USUAL_GPU_BYTES)

    def most_cpu_fits(self) -> float:
        return cluster.cores_without_renting_gpus(self._autoscaler, self.live)

    def watch(self, placement: Placement, setting: str = "", work: str = "the next fit") -> None:
        """Tell the user if work is waiting for nodes. This is cheap enough to call in a loop."""
        if time.monotonic() - self._watched_at < WATCH_SECONDS:
            return
        self._watched_at = time.monotonic()
        live = self.live = cluster.live_hardware()
        waiting, workers = not placement.slots(live), placement.workers
        if waiting and not self._waiting:
            needed = counted(workers, "GPU" if placement.per_gpu else "core")
            self.progress.say(
                f"Waiting for nodes: {work} needs {needed}, and the cluster has {live}. "
                "`ray status` shows what the autoscaler is doing."
                + (f" A lower {setting} would need fewer." if workers > 1 else "")
            )
        self._waiting = waiting

    @contextmanager
    def watching(self, placement: Placement, work: str) -> Iterator[None]:
        """Call `watch` from a thread, for work that blocks its caller."""
        finished = threading.Event()

        def keep_watch() -> None:
            while not finished.wait(1):
                self.watch(placement, work=work)

        (thread := threading.Thread(target=keep_watch, daemon=True)).start()
        try:
            yield
        finally:
            finished.set()
            thread.join()

    def say_if_gpus_are_held(self, work: str) -> None:
        """Tell the user if no GPU is free. Call this only while the study holds none itself."""
        import ray

        if cluster.live_hardware().gpus and not ray.available_resources().get("GPU"):
            self.progress.say(
                f"Waiting for a GPU: {work} needs one, and other work on the cluster holds them "
                "all. `ray status` shows what is in use."
            )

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
    if version("torch").endswith("+cpu"):  # a finished study then need not import PyTorch
        return 0
    import torch

    return torch.cuda.device_count()
