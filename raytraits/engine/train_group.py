"""Runs a function on a group of Ray Train workers."""

import tempfile
import uuid
from collections.abc import Callable
from typing import Any

import ray
import ray.train
from ray import cloudpickle
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from raytraits.engine.attempts import cause_in


class _SharedGpus(Backend):
    share_cuda_visible_devices = True


class _OwnRendezvous(BackendConfig):
    """Leaves the rendezvous to the members: Ray's torch backend listens on every interface."""

    @property
    def backend_cls(self) -> Any:
        return _SharedGpus


def run_on_group(work: bytes, workers: int, device: str) -> str | None:
    """Call a function from `packed` on every member. Returns why the group was lost, if it was."""
    with tempfile.TemporaryDirectory() as storage:
        try:
            DataParallelTrainer(
                lambda: cloudpickle.loads(work)(),
                backend_config=_OwnRendezvous(),
                scaling_config=ray.train.ScalingConfig(
                    num_workers=workers, use_gpu=device == "cuda"
                ),
                run_config=ray.train.RunConfig(name=uuid.uuid4().hex, storage_path=storage),
            ).fit()
        except ray.train.TrainingFailedError as error:
            return cause_in(str(error))
    return None


def packed(function: Callable[[], None]) -> bytes:
    """Opaque until it reaches a member, so that the processes in between need not import torch."""
    return bytes(cloudpickle.dumps(function))
