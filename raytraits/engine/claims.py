"""Lets one run of a study into a workspace at a time, and notes which cache entries it needs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from raytraits.files import atomically
from raytraits.progress import Progress
from raytraits.workspace import Workspace

FINISHED, UNFINISHED = ".finished", ".unfinished"


@contextmanager
def claim(
    workspace: Workspace, study: str, variant: str, progress: Progress
) -> Iterator[Callable[[str], None]]:
    """Hold a study's name in the workspace. Yields a function that notes a key as needed.

    `variant` tells runs with other settings apart: one that ends does not end the others' claims.
    """
    lock = FileLock(workspace.lock(f"study-{study}"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress.say(f"The study {study!r} is already running in {workspace.root}; waiting for it.")
        lock.acquire()
    with ExitStack() as stack:
        stack.callback(lock.release)
        with FileLock(workspace.lock("pruning")):  # lets a pruning that has begun end first
            (notes := workspace.cache / "needed").mkdir(exist_ok=True)
        # Unbuffered, so that pruning spares the work of a run that was killed.
        unfinished = notes / f"{study}.{variant}{UNFINISHED}"
        log = stack.enter_context(unfinished.open("ab", buffering=0))
        keys: set[str] = set()

        def note(key: str) -> None:
            if key not in keys:
                keys.add(key)
                log.write(f"\n{key}".encode())

        yield note
        with atomically(notes / f"{study}{FINISHED}") as scratch:
            scratch.write_text("\n".join(keys))
        unfinished.unlink()
