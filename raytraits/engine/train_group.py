"""Runs a function on a group of Ray Train workers joined by torch.distributed."""

import os
import socket
import tempfile
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import psutil
import ray
import ray.train
import torch
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from torch import distributed

from raytraits.engine.worker import configure_torch

COLLECTIVE_TIMEOUT = timedelta(minutes=10)


class _OwnRendezvous(Backend):
    share_cuda_visible_devices = True


class _OwnRendezvousConfig(TorchConfig):
    """Ray's own set-up opens torch's rendezvous port on every interface, so `_join` does that."""

    @property
    def backend_cls(self) -> Any:
        return _OwnRendezvous


def run_on_group(work: Callable[[torch.device], None], workers: int, device: str) -> None:
    """Call `work` on every member. Raises TrainingFailedError if a member fails."""
    with tempfile.TemporaryDirectory() as storage:
        TorchTrainer(
            partial(_member, work),
            train_loop_config={},
            torch_config=_OwnRendezvousConfig(),
            scaling_config=ray.train.ScalingConfig(num_workers=workers, use_gpu=device == "cuda"),
            run_config=ray.train.RunConfig(storage_path=storage),
        ).fit()


def _member(work: Callable[[torch.device], None], _: dict[str, Any]) -> None:
    configure_torch()
    device, context = get_device(), ray.train.get_context()
    if context.get_world_size() > 1:
        _join(context.get_world_rank(), context.get_world_size(), device)
    work(device)
    if distributed.is_initialized():
        distributed.barrier()
        distributed.destroy_process_group()


def _join(rank: int, members: int, device: torch.device) -> None:
    """Meet on the address that Ray uses for this node, which is loopback in a local run."""
    address = ray.util.get_node_ip_address()
    for interface, bound in psutil.net_if_addrs().items():
        if address in (entry.address for entry in bound):
            os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = interface
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, 0), family=family) if rank == 0 else None
    host, port = broadcast_from_rank_zero(listener and listener.getsockname()[:2])
    store = distributed.TCPStore(  # type: ignore[attr-defined]
        host,
        port,
        members,
        is_master=rank == 0,
        timeout=COLLECTIVE_TIMEOUT,
        master_listen_fd=listener.detach() if listener else None,
    )
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=members, timeout=COLLECTIVE_TIMEOUT
    )
