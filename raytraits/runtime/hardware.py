"""Describes the hardware of a machine or cluster, and the part of it that a fit reserves."""

from dataclasses import dataclass

from raytraits.errors import RaytraitsError
from raytraits.models.precision import Precision, cpu_precision, gpu_precision

MAX_FITS_PER_GPU = 4  # a small network leaves most of a GPU idle
INPUTS_SHARE = 0.25  # the faces may take this much of a fit's GPU memory
USUAL_GPU_BYTES = 15 * 2**30  # of the T4 in cluster.yaml; assumed until a card has been seen


@dataclass(frozen=True)
class Hardware:
    cpus: int
    gpus: int

    def __add__(self, other: "Hardware") -> "Hardware":
        return Hardware(self.cpus + other.cpus, self.gpus + other.gpus)

    def __str__(self) -> str:
        gpus = counted(self.gpus, "GPU") if self.gpus else "no GPU"
        return f"{counted(self.cpus, 'core')} and {gpus}"

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @property
    def precision(self) -> Precision:
        """That of frozen encoders. A cluster's CPUs are taken to be like the driver's."""
        return gpu_precision() if self.gpus else cpu_precision()

    @property
    def workers(self) -> int:
        """How many Ray Train workers fit at once: each takes a GPU, or without any, a core."""
        return self.gpus or self.cpus

    @property
    def fits_per_gpu(self) -> int:
        return max(1, min(MAX_FITS_PER_GPU, self.cpus // self.gpus))

    def placement(self, workers: int) -> "Placement":
        """Return what a Ray Train group of this size reserves."""
        return Placement(workers, 1 if self.gpus else 0)

    def shared(self, needed_bytes: int, gpu_bytes: int) -> "Placement":
        """Return what a fit reserves if as many fits share a GPU as its memory has room for."""
        room = int((1 - INPUTS_SHARE) * gpu_bytes / needed_bytes)
        return Placement(1, max(1, min(self.fits_per_gpu, room)))

    def require(self, key: str, workers: int) -> None:
        if not self.cpus:
            raise RaytraitsError(f"The cluster has {self}, and no way to get more.")
        if workers > self.workers:
            raise RaytraitsError(
                f"{key}: {workers} needs {workers} {'GPUs' if self.gpus else 'cores'}, but there "
                f"can be at most {self}; the nearest valid value is {self.workers}."
            )


@dataclass(frozen=True)
class Placement:
    """What one fit or embedding process reserves. By default, that is one core."""

    workers: int = 1
    per_gpu: int = 0  # how many such workers share a GPU; 0 if they use none

    @property
    def gpu_share(self) -> float:
        return 1 / self.per_gpu if self.per_gpu else 0

    def slots(self, hardware: Hardware) -> int:
        """Return how many such fits can run at once."""
        return (hardware.gpus * self.per_gpu if self.per_gpu else hardware.cpus) // self.workers


NOTHING = Hardware(0, 0)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
