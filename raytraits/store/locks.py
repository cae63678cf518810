"""Locks a running study, lists the cache entries that it needs, and prunes all the others."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from raytraits.errors import RaytraitsError
from raytraits.files import PARTIAL_NAME, atomically
from raytraits.own_files import remove_untouched
from raytraits.progress import Progress
from raytraits.store.cache import is_entry
from raytraits.workspace import Workspace

FINISHED, UNFINISHED = ".finished", ".unfinished"
EXPLAINED = " (explain)"
ENTRY_KINDS = {
    "photos": "aligned faces",
    "copies": "lists of copied photos",
    "readings": "embeddings, measures and larger crops",
    "stacks": "arrays of faces for training",
    "fits": "finished pretraining, trials and final models",
    "checkpoints": "unfinished pretraining",
    "drawn": "drawn data sets",
    "s3": "copies from S3",
}


@contextmanager
def lock_study(
    workspace: Workspace, study: str, variant: str, progress: Progress, ending: str = ""
) -> Iterator[Callable[[str], None]]:
    """Wait until no other run has the study's name, and yield a function that lists a needed key.

    Runs with other settings have another `variant`, so one that ends keeps the others' lists.
    Further work on the study's results has a list of its own, whose name has this `ending`.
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
            (lists := workspace.cache / "needed").mkdir(exist_ok=True)
        # The list is unbuffered, so that pruning keeps the work of a run that was killed.
        unfinished = lists / f"{study}{ending}.{variant}{UNFINISHED}"
        log = stack.enter_context(unfinished.open("ab", buffering=0))
        keys: set[str] = set()

        def note(key: str) -> None:
            if key not in keys:
                keys.add(key)
                log.write(f"\n{key}".encode())

        yield note
        with atomically(lists / f"{study}{ending}{FINISHED}") as scratch:
            scratch.write_text("\n".join(keys))
        unfinished.unlink()


def measure(workspace: Workspace, prune: bool) -> tuple[dict[str, int], dict[str, int], list[str]]:
    """Return the needed and the unused bytes of each kind, and the studies that need them."""
    with ExitStack() as stack:
        if prune:
            stack.enter_context(FileLock(workspace.lock("pruning")))
            _require_idle(workspace)
        lists = [
            path
            for path in sorted(workspace.cache.glob("needed/*finished"))
            if path.suffix == UNFINISHED
            or workspace.output(path.stem.removesuffix(EXPLAINED)).is_dir()
        ]
        keys = {key for path in lists for key in path.read_text(errors="replace").split()}
        needed, unused = dict.fromkeys(ENTRY_KINDS, 0), dict.fromkeys(ENTRY_KINDS, 0)
        for kind in ENTRY_KINDS:
            for entry in list(workspace.cache.glob(f"{kind}/??/*")):
                if entry.name in keys:
                    needed[kind] += _size(entry)
                # The workspace may be a project's folder, with a cache of its own in this place.
                elif PARTIAL_NAME.fullmatch(entry.name) or is_entry(entry, kind):
                    unused[kind] += _size(entry)
                    if prune:
                        remove_untouched(entry) if entry.is_dir() else entry.unlink()
    names = {p.stem if p.suffix == FINISHED else f"{Path(p.stem).stem} (unfinished)" for p in lists}
    return needed, unused, sorted(names)


def _require_idle(workspace: Workspace) -> None:
    for path in workspace.cache.glob("locks/study-*.lock"):
        try:
            FileLock(path).acquire(blocking=False).lock.release()
        except Timeout:
            study = path.stem.removeprefix("study-")
            raise RaytraitsError(f"The study {study!r} is running; prune when it ends.") from None


def _size(entry: Path) -> int:
    try:
        return sum(path.stat().st_size for path in [entry, *entry.rglob("*")] if path.is_file())
    except FileNotFoundError:  # a running study has just renamed it
        return 0
