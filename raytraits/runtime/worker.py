"""Sets up a worker process for training. The driver imports this late, or not at all."""

import ctypes
import os
import platform
from functools import cache

import ray
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from raytraits.errors import RaytraitsError
from raytraits.models.base import Shape
from raytraits.models.fit import Inputs
from raytraits.models.readings import Reading
from raytraits.models.training.gpus import check_gpus, open_gpu, use_repeatable_arithmetic
from raytraits.runtime.hardware import INPUTS_SHARE
from raytraits.runtime.sharing import SharedInputs
from raytraits.store.fits import NODE_LIBRARIES, VERSIONS

# For trying out placement: Ray reserves GPUs that do not exist, and the CPU computes.
LOGICAL_GPUS = "RAYTRAITS_LOGICAL_GPUS"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class WorkerInputs:
    """Fetches each array once, and keeps it on the GPU if there is ample room."""

    def __init__(self, shared: SharedInputs, device: torch.device, gpu_share: float = 1) -> None:
        self._shared, self.device, self._room = shared, device, 0.0
        self._held: dict[Reading, Inputs | Tensor] = {}
        if device.type == "cuda":
            free, total = torch.cuda.mem_get_info(device)
            self._room = INPUTS_SHARE * min(free, gpu_share * total)

    def of(self, shape: Shape) -> Inputs | Tensor:
        if shape.reads not in self._held:
            inputs = self._held[shape.reads] = self._shared[shape.reads]()
            if inputs.nbytes < self._room:
                self._held[shape.reads] = torch.tensor(inputs, device=self.device)
                self._room -= inputs.nbytes
        return self._held[shape.reads]


@cache
def prepare_worker(driver_versions: tuple[object, ...]) -> torch.device:
    """Return the device that Ray reserved. Refuse a node whose versions differ from the keys."""
    node = ray.util.get_node_ip_address()
    if driver_versions != VERSIONS:
        raise RaytraitsError(
            f"Node {node} has method, embedding, {', '.join(NODE_LIBRARIES)} versions {VERSIONS}, "
            f"but the driver has {driver_versions}. Install the same raytraits on every node."
        )
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory, which each step would otherwise return to the kernel and ask for again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
    # One thread per fit: the numbers then do not depend on how many cores there are.
    torch.set_num_threads(1)
    threadpool_limits(1, "blas")
    # Optimiser moments decay into denormals, which are many times slower to compute with.
    torch.set_flush_denormal(True)
    use_repeatable_arithmetic()
    if not ray.get_gpu_ids() or os.environ.get(LOGICAL_GPUS):
        return torch.device("cpu")
    # A Train worker also sees the GPUs of its neighbours, as NCCL needs.
    visible = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    return open_gpu(visible.index(str(ray.get_gpu_ids()[0])), f"node {node}")


def check_node() -> int | None:
    """Refuse GPUs that PyTorch cannot use here, and return the smallest one's memory in bytes."""
    if os.environ.get(LOGICAL_GPUS):
        return None
    return check_gpus(f"node {ray.util.get_node_ip_address()}")


def place(device: torch.device) -> str:
    """Name this worker's node and device, as provenance.json records them."""
    gpus = "".join(f" (GPU {gpu})" for gpu in ray.get_gpu_ids())
    return f"{ray.util.get_node_ip_address()} {device.type}{gpus}"
