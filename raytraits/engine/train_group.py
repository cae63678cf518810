"""Runs a function on a group of Ray Train workers joined by torch.distributed."""

import os
import socket
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import psutil
import ray
import ray.train
import torch
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from torch import distributed

from raytraits.engine.worker import death_cause, place, prepare_worker

COLLECTIVE_TIMEOUT = timedelta(minutes=5)


class _OwnRendezvous(Backend):
    share_cuda_visible_devices = True


@dataclass(frozen=True)
class Member:
    rank: int
    device: torch.device
    places: tuple[str, ...]  # of all members


def run_on_group(
    work: Callable[[Member], None], workers: int, device: str, versions: tuple[int, str]
) -> str | None:
    """Call `work` on every member. Returns why the group was lost, if it was."""
    # Slow to import, and most processes that load this module never start a group.
    from ray.train.torch import TorchConfig, TorchTrainer

    class OwnRendezvousConfig(TorchConfig):
        """Ray's set-up opens torch's rendezvous port on every interface, so `_join` does that."""

        @property
        def backend_cls(self) -> Any:
            return _OwnRendezvous

    with tempfile.TemporaryDirectory() as storage:
        try:
            TorchTrainer(
                partial(_member, work, versions),
                train_loop_config={},
                torch_config=OwnRendezvousConfig(),
                scaling_config=ray.train.ScalingConfig(
                    num_workers=workers, use_gpu=device == "cuda"
                ),
                run_config=ray.train.RunConfig(name=uuid.uuid4().hex, storage_path=storage),
            ).fit()
        except ray.train.TrainingFailedError as error:
            return death_cause(str(error))
    return None


def _member(work: Callable[[Member], None], versions: tuple[int, str], _: dict[str, Any]) -> None:
    from ray.train.torch import get_device

    prepare_worker(versions)
    device, context = get_device(), ray.train.get_context()
    rank, places = context.get_world_rank(), [place(device)] * context.get_world_size()
    if len(places) > 1:
        _join(rank, len(places), device)
        distributed.all_gather_object(places, place(device))
    work(Member(rank, device, tuple(places)))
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
