"""What a worker process does before and around a fit."""

import os

import ray
import torch
from torch import Tensor

from raytraits.engine.jobs import VERSIONS
from raytraits.errors import RaytraitsError
from raytraits.learn.fit import Images

RESIDENT_SHARE = 0.25  # of a GPU's free memory, at most, for the faces
# For trying out placement: Ray reserves GPUs that do not exist, and the CPU computes.
LOGICAL_GPUS = "RAYTRAITS_LOGICAL_GPUS"


def prepare_worker(drivers_versions: tuple[int, str]) -> torch.device:
    """Returns the device that Ray reserved. Refuses a node whose results would be mislabelled."""
    node = ray.util.get_node_ip_address()
    if drivers_versions != VERSIONS:
        raise RaytraitsError(
            f"Node {node} has method and PyTorch versions {VERSIONS}, but the driver has "
            f"{drivers_versions}. Install the same raytraits on every node."
        )
    # One thread per fit: the numbers then do not depend on how many cores there are.
    torch.set_num_threads(1)
    # Optimiser moments decay into denormals, which are many times slower to compute with.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.deterministic = True
    if not ray.get_gpu_ids() or os.environ.get(LOGICAL_GPUS):
        return torch.device("cpu")
    # A Train worker also sees the GPUs of its neighbours, as NCCL needs.
    visible = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    device = torch.device("cuda", visible.index(str(ray.get_gpu_ids()[0])))
    try:
        torch.ones(1, device=device).add_(1).item()
    except (AssertionError, RuntimeError) as error:
        raise RaytraitsError(
            f"PyTorch cannot use the GPU of node {node} ({str(error).splitlines()[0]}). Install "
            "a CUDA build that suits its driver, or hide the GPU with CUDA_VISIBLE_DEVICES=."
        ) from None
    torch.cuda.set_device(device)
    return device


def place(device: torch.device) -> str:
    """This worker's node and device, for the record."""
    gpus = "".join(f" (GPU {gpu})" for gpu in ray.get_gpu_ids())
    return f"{ray.util.get_node_ip_address()} {device.type}{gpus}"


def resident(images: Images, device: torch.device) -> Images | Tensor:
    """On the GPU if they fit easily, so that no step waits for a copy."""
    if (
        device.type == "cuda"
        and images.nbytes < RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
    ):
        return torch.tensor(images, device=device)
    return images
