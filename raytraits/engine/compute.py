"""The cores and GPUs that a study has. Ray starts only when there is something to compute."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

import joblib
import torch

from raytraits.engine.ray_session import DRIVER_ENVIRONMENT, environment, joined_ray, local_ray
from raytraits.errors import RaytraitsError
from raytraits.progress import Progress


@dataclass(frozen=True)
class Hardware:
    cpus: int
    gpus: int

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    def __str__(self) -> str:
        cores = f"{self.cpus} core{'s' * (self.cpus != 1)}"
        return f"{cores} and {self.gpus or 'no'} GPU{'s' * (self.gpus > 1)}"


class Compute(ExitStack):
    def __init__(self, cpus: int | None, address: str | None, progress: Progress) -> None:
        super().__init__()
        address = None if address == "local" else address
        # A program that has started Ray itself keeps its own session.
        self._borrowed = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        if cpus is not None and cpus < 1:
            raise RaytraitsError(f"--cpus {cpus} is too small; the nearest valid value is 1.")
        if cpus is not None and (address or self._borrowed):
            raise RaytraitsError("--cpus does nothing on an existing Ray cluster; leave it out.")
        self._cpus, self._address, self._progress = cpus, address, progress
        self._started = False

    @cached_property
    def hardware(self) -> Hardware:
        if not (self._address or self._borrowed):
            # joblib respects affinity and container limits, which os.cpu_count does not.
            return Hardware(self._cpus or joblib.cpu_count(), torch.cuda.device_count())
        self.start()
        import ray

        resources = ray.cluster_resources()
        return Hardware(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        if self._borrowed:
            self.enter_context(environment(DRIVER_ENVIRONMENT))
        elif self._address:
            self.enter_context(joined_ray(self._address))
        else:
            self._progress.say(f"Starting Ray on this machine with {self.hardware}.")
            self.enter_context(local_ray(self.hardware.cpus, self.hardware.gpus))
