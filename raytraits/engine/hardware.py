"""What a machine or cluster has, and how a study's work is fitted to it."""

from dataclasses import dataclass

from raytraits.errors import RaytraitsError

MAX_FITS_PER_GPU = 4  # a small network leaves most of a GPU idle


@dataclass(frozen=True)
class Hardware:
    cpus: int
    gpus: int

    def __add__(self, other: "Hardware") -> "Hardware":
        return Hardware(self.cpus + other.cpus, self.gpus + other.gpus)

    def __str__(self) -> str:
        cores = f"{self.cpus} core{'s' * (self.cpus != 1)}"
        return f"{cores} and {self.gpus or 'no'} GPU{'s' * (self.gpus > 1)}"

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @property
    def workers(self) -> int:
        """How many Ray Train workers fit at once: each takes a GPU, or without any, a core."""
        return self.gpus or self.cpus

    @property
    def fits_per_gpu(self) -> int:
        return max(1, min(MAX_FITS_PER_GPU, self.cpus // self.gpus))

    @property
    def gpu_share(self) -> float:
        """Of one fit, or of one actor that embeds."""
        return 1 / self.fits_per_gpu if self.gpus else 0

    def require(self, key: str, workers: int) -> None:
        if not self.cpus:
            raise RaytraitsError(f"The cluster has {self}, and no way to get more.")
        if workers > self.workers:
            raise RaytraitsError(
                f"{key}: {workers} needs {workers} {'GPUs' if self.gpus else 'cores'}, but there "
                f"can be at most {self}; the nearest valid value is {self.workers}."
            )


NOTHING = Hardware(0, 0)
