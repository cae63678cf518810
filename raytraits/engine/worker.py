"""What a worker process does before and around a fit."""

import re

import ray
import torch
from torch import Tensor

from raytraits.engine.jobs import UNUSED_GPU, VERSIONS
from raytraits.errors import RaytraitsError
from raytraits.learn.fit import Images

RESIDENT_SHARE = 0.25  # of a GPU's free memory, at most, for the faces


def prepare_worker(drivers_versions: tuple[int, str]) -> None:
    if drivers_versions != VERSIONS:
        raise RaytraitsError(
            f"node {ray.util.get_node_ip_address()} has method and PyTorch versions {VERSIONS}, "
            f"but the driver has {drivers_versions}; install the same raytraits on every node"
        )
    # One thread per fit: the numbers then do not depend on how many cores there are.
    torch.set_num_threads(1)
    # Optimiser moments decay into denormals, which are many times slower to compute with.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.deterministic = True


def place(device: torch.device) -> str:
    """This worker's node and device, for the record."""
    reserved = ",".join(map(str, ray.get_gpu_ids()))
    unused = f", {UNUSED_GPU}" if device.type == "cpu" else ""
    gpu = f" (GPU {reserved}{unused})" if reserved else ""
    return f"{ray.util.get_node_ip_address()} {device.type}{gpu}"


def resident(images: Images, device: torch.device) -> Images | Tensor:
    """On the GPU if they fit easily, so that no step waits for a copy."""
    if (
        device.type == "cuda"
        and images.nbytes < RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
    ):
        return torch.tensor(images, device=device)
    return images


def one_line(error: BaseException) -> str:
    return death_cause(f"{type(error).__name__}: {error}")


def death_cause(report: str) -> str:
    """The line that matters, from an exception or from Ray's long account of a lost process."""
    if short := re.search(r"MemoryError|can't allocate memory|low on memory", report):
        return f"out of memory ({short[0]}); a smaller batch_size or network needs less"
    raised = re.findall(r"^(?:\w+\.)*(\w*(?:Error|Exception): .*)", report, re.MULTILINE)
    if raised and "died" not in raised[-1]:
        return str(raised[-1][:300])
    return "its process died, as happens when a machine runs out of memory"
