"""One worker's side of a Ray Train group, joined to the others by torch.distributed."""

import os
import socket
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import ray.train.collective
import torch
from torch import distributed

from raytraits.engine.cluster import on_loopback
from raytraits.engine.worker import place, prepare_worker

COLLECTIVE_TIMEOUT = timedelta(minutes=5)


@dataclass(frozen=True)
class Member:
    rank: int
    device: torch.device
    places: tuple[str, ...]  # of all members


def as_member(work: Callable[[Member], None], versions: tuple[object, ...]) -> None:
    """Join the other workers of this Ray Train group, and call `work`."""
    device, context = prepare_worker(versions), ray.train.get_context()
    rank, places = context.get_world_rank(), [place(device)] * context.get_world_size()
    with ExitStack() as stack:
        if len(places) > 1:
            _join(rank, len(places), device, stack)
            distributed.all_gather_object(places, place(device))
        work(Member(rank, device, tuple(places)))
        if distributed.is_initialized():
            distributed.barrier()
            distributed.destroy_process_group()


def _join(rank: int, members: int, device: torch.device, stack: ExitStack) -> None:
    """Talk on the address that Ray uses for this node, which is loopback in a local run."""
    address, local = ray.util.get_node_ip_address(), on_loopback()
    for interface, bound in psutil.net_if_addrs().items():
        if address in (entry.address for entry in bound):
            for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
                # A site's own choice, such as InfiniBand, stands unless the run is local.
                if variable not in os.environ or local:
                    os.environ[variable] = interface
    store = _file_store(rank, stack) if local else _socket_store(rank, members, address)
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=members, timeout=COLLECTIVE_TIMEOUT
    )


def _file_store(rank: int, stack: ExitStack) -> Any:
    """PyTorch's socket store asks the name server about its own address, even on loopback."""
    folder = rank == 0 and stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
    shared = ray.train.collective.broadcast_from_rank_zero(folder)
    return distributed.FileStore(f"{shared}/store")  # type: ignore[attr-defined]


def _socket_store(rank: int, members: int, address: str) -> Any:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, 0), family=family) if rank == 0 else None
    host, port = ray.train.collective.broadcast_from_rank_zero(
        listener and listener.getsockname()[:2]
    )
    return distributed.TCPStore(  # type: ignore[attr-defined]
        host,
        port,
        members,
        is_master=rank == 0,
        timeout=COLLECTIVE_TIMEOUT,
        master_listen_fd=listener.detach() if listener else None,
    )
