"""Maps a function over items with Ray Data. Items travel with their task: no shared disk."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
import ray.data

from raytraits.engine.attempts import Attempts, one_line
from raytraits.engine.ray_session import quiet_ray
from raytraits.errors import RaytraitsError

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_ray(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    per_block: int,
    actors: int = 0,
    gpus: float = 0,
) -> Iterator[Result]:
    """In any order. With `actors`, what the function has loaded is freed when the map ends."""
    waiting, attempts = dict(enumerate(items)), Attempts(lambda message: None)
    while waiting:
        try:
            for number, result in _attempt(function, [*waiting.items()], per_block, actors, gpus):
                del waiting[number]
                attempts.forgive("")
                yield result
        except ray.exceptions.RayActorError as error:
            if failure := attempts.lose("", one_line(error)):
                raise RaytraitsError(f"The work on photos was {failure.reason}.") from None


def _attempt(
    function: Callable[[Any], Any], numbered: list[Any], per_block: int, actors: int, gpus: float
) -> Iterator[Any]:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    starts = range(0, len(numbered), per_block)
    blocks = [_block(numbered[start : start + per_block]) for start in starts]
    mapper: Any = partial(_map_block, function)
    options: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow", "num_cpus": 1}
    if size := min(actors, len(blocks)):
        pool = ray.data.ActorPoolStrategy(min_size=1, initial_size=size, max_size=size)
        mapper, options["fn_constructor_args"] = _Actor, (function,)
        # Ray would restart for ever an actor that memory is too small for.
        options |= {"compute": pool, "num_gpus": gpus, "max_restarts": 0}
    with quiet_ray():
        mapped: Any = ray.data.from_arrow(blocks).map_batches(mapper, **options)
        for block in mapped.iter_batches(batch_size=None, batch_format="pyarrow"):
            for result in _items(block):
                if isinstance(result, RaytraitsError):
                    raise result
                yield result


class _Actor:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __call__(self, block: Any) -> Any:
        return _map_block(self._function, block)


def _map_block(function: Callable[[Any], Any], block: Any) -> Any:
    try:
        return _block([(number, function(item)) for number, item in _items(block)])
    except RaytraitsError as error:  # passed as data, so that Ray wraps no traceback around it
        return _block([error])


def _block(items: Sequence[Any]) -> Any:
    return pa.table({"item": pa.array(map(pickle.dumps, items), pa.large_binary())})


def _items(block: Any) -> Iterator[Any]:
    return map(pickle.loads, block["item"].to_pylist())
