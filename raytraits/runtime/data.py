"""Maps a function over items with Ray Data. Items go with their task, so nodes share no disk."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import pyarrow as pa
import ray.data

from raytraits.errors import RaytraitsError
from raytraits.runtime.attempts import ATTEMPTS, Cause, Failure, cause_of
from raytraits.runtime.cluster import autoscaler_config, live_hardware, reachable
from raytraits.runtime.hardware import Placement
from raytraits.runtime.session import collect_rarely, environment, quiet_ray

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_ray(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    per_block: int,
    actors: int = 0,
    per_gpu: int = 0,
    cores: int = 1,
) -> Iterator[Result]:
    """Yield the function's result for each item, in any order.

    With `actors`, that many processes do the work, `per_gpu` to a GPU, and what they have loaded is
    freed at the end. Each takes `cores`. After a failed attempt, half as many processes go on.
    """
    waiting, failures = dict(enumerate(items)), 0
    while waiting:
        try:
            for number, result in _attempt(function, waiting, per_block, actors, per_gpu, cores):
                del waiting[number]
                failures = 0
                yield result
            continue
        except _WorkerError as error:
            cause = error.args[0]
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            cause = cause_of(error)
        if cause.kind is Failure.REFUSAL:
            raise RaytraitsError(cause.text)
        if per_gpu > 1:
            actors, per_gpu = actors // per_gpu * (per_gpu // 2), per_gpu // 2
        elif actors > 1 and not per_gpu:
            actors //= 2
        elif (failures := failures + 1) == ATTEMPTS:
            raise RaytraitsError(_failure_message(cause, actors, per_gpu))


def _failure_message(cause: Cause, actors: int, per_gpu: int) -> str:
    if cause.kind is Failure.GPU_IN_USE:
        return cause.text
    alone = " with a GPU to each process" if per_gpu else " in a single process" if actors else ""
    message = f"The work on photos failed {ATTEMPTS} times{alone}: {cause.text}."
    if cause.kind is Failure.MEMORY:
        message += f" Close other programs that use {'the GPU' if per_gpu else 'much memory'}"
        message += ", or choose a smaller encoder." if actors else "."
    return message


class _WorkerError(Exception):
    """Holds the cause that a worker sent back."""


def _attempt(
    function: Callable[..., Any],
    items: dict[int, Any],
    per_block: int,
    actors: int,
    per_gpu: int,
    cores: int,
) -> Iterator[Any]:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    numbered, starts = list(items.items()), range(0, len(items), per_block)
    blocks = [_block(numbered[start : start + per_block]) for start in starts]
    mapper: Any = _Mapper(function).__call__  # Ray runs a function as tasks, a class as actors
    options: dict[str, Any] = {"batch_format": "pyarrow", "num_cpus": cores}
    options["batch_size"] = per_block if per_gpu else None  # Ray insists on one with GPUs
    if size := min(actors, len(blocks)):
        pool = ray.data.ActorPoolStrategy(min_size=1, initial_size=size, max_size=size)
        mapper, options["fn_constructor_args"] = _Mapper, (function,)
        # By default, Ray would keep restarting an actor that runs out of memory.
        options |= {"compute": pool, "num_gpus": Placement(1, per_gpu).gpu_share, "max_restarts": 0}
    with quiet_ray(), ExitStack() as stack:
        # from_arrow would queue a task for each block, for which the autoscaler starts nodes.
        mapped: Any = ray.data.from_blocks(blocks).map_batches(mapper, **options)
        if actors:  # wait for a node without a time limit; the caller tells the user
            mapped.context.execution_no_progress_timeout_s = -1
        live = live_hardware()
        if not per_gpu and live.cpus and reachable(autoscaler_config(), live).gpus > live.gpus:
            # Start no GPU node just for its cores. Ray Data's default scaling ignores this limit.
            stack.enter_context(environment({"RAY_DATA_CLUSTER_AUTOSCALER": "V2"}))
            execution = mapped.context.execution_options
            execution.resource_limits = execution.resource_limits.copy(gpu=0)
        for block in mapped.iter_batches(batch_size=None, batch_format="pyarrow"):
            for result in _items(block):
                if isinstance(result, Cause):
                    raise _WorkerError(result)
                yield result


class _Mapper:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __call__(self, block: Any) -> Any:
        collect_rarely()
        try:
            return _block([(number, self._function(item)) for number, item in _items(block)])
        except Exception as error:
            if (cause := cause_of(error)).kind is Failure.ERROR and not ray.get_gpu_ids():
                raise  # this is a bug, whereas on a GPU another process may have caused it
            return _block([cause])  # returned as data, so that Ray adds no traceback


def _block(items: Sequence[Any]) -> Any:
    return pa.table({"item": pa.array(map(pickle.dumps, items), pa.large_binary())})


def _items(block: Any) -> Iterator[Any]:
    return map(pickle.loads, block["item"].to_pylist())
