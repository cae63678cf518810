"""Removes or replaces only what raytraits wrote and nobody has changed since."""

import errno
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from raytraits.errors import RaytraitsError
from raytraits.files import file_digest

RECEIPTS = ".raytraits-written"
SCRATCH_MARK = "raytraits-scratch"
REPORT_BYTES = 5_000_000  # about the least that a report with its figures takes


class Receipts:
    """A folder's hidden list of the files that raytraits wrote into it, with their checksums."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._digests = folder, defaultdict[str, set[str]](set)
        with suppress(FileNotFoundError, PermissionError):
            for line in (folder / RECEIPTS).read_text("ascii", "replace").splitlines():
                checksum, _, name = line.partition(" ")
                self._digests[name].add(checksum)

    def of(self, path: Path) -> set[str]:
        """The checksums of all that raytraits has written under this name."""
        return self._digests[self._name(path)]

    def is_untouched(self, path: Path) -> bool:
        return path.is_file() and file_digest(path) in self.of(path)

    def is_free(self, path: Path) -> bool:
        """Whether writing there would lose nothing of the user's."""
        return not os.path.lexists(path) or self.is_untouched(path)

    def add(self, path: Path, checksum: str) -> None:
        # Only ever appended to, so that neither a crash nor a second writer can lose a line.
        if checksum not in self.of(path):
            # In a shared folder the list may be a colleague's. Without a receipt, nothing is lost.
            with suppress(PermissionError), (self._folder / RECEIPTS).open("a") as file:
                file.write(f"{checksum} {self._name(path)}\n")
            self.of(path).add(checksum)

    def _name(self, path: Path) -> str:
        return quote(os.fsencode(path.relative_to(self._folder)))


def require_room(folder: Path, size: int = 0) -> None:
    """Refuse a destination that is full or cannot be written, before any work is done for it."""
    nearest = next(one for one in (folder, *folder.absolute().parents) if os.path.lexists(one))
    with _naming(folder), tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
        probe.write(b" ")  # a quota or a read-only disk shows only in trying
        if shutil.disk_usage(nearest).free < size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def _naming(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "its disk is full" if full else (error.strerror or str(error)).lower()
        raise RaytraitsError(f"Nothing can be written to {folder}: {cause}.") from error


@contextmanager
def updating(folder: Path, say: Callable[[str], None], obsolete: str = "") -> Iterator[Path]:
    """Yield an empty folder, whose files move into `folder` if the block succeeds.

    Files of ours that match the glob `obsolete`, and are not written again, are removed.
    """
    with _naming(folder), scratch_folder(folder) as scratch:
        (draft := scratch / "draft").mkdir()
        yield draft
        receipts = Receipts(folder)
        drafts = sorted(path for path in draft.rglob("*") if path.is_file())
        written = {_place(new, folder / new.relative_to(draft), receipts, say) for new in drafts}
    for path in set(folder.glob(obsolete) if obsolete else ()) - written:
        if receipts.is_untouched(path):
            path.unlink()


def remove_untouched(folder: Path) -> None:
    """Remove our own files from a folder, and the folder too if nothing else is in it."""
    receipts = Receipts(folder)
    for path in sorted(folder.rglob("*"), reverse=True):  # each folder after its content
        if receipts.is_untouched(path):
            path.unlink()
        elif path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()
    if {path.name for path in folder.iterdir()} <= {RECEIPTS}:
        shutil.rmtree(folder)


def _place(new: Path, path: Path, receipts: Receipts, say: Callable[[str], None]) -> Path:
    checksum = file_digest(new)
    if not (receipts.is_free(path) or (path.is_file() and file_digest(path) == checksum)):
        if receipts.of(path):
            edited, path = path, next(filter(receipts.is_free, _variants(path, "new")))
            say(f"{edited} was edited, so it stays as it is. The new version is {path.name}.")
        else:
            # With no receipt, as from the first release, nothing tells whether it was edited.
            copy = next(p for p in _variants(path, "earlier") if not os.path.lexists(p))
            path.rename(copy)
            say(f"{path} has changed. The earlier version is kept as {copy.name}.")
    receipts.add(path, checksum)
    path.parent.mkdir(exist_ok=True)
    return new.replace(path)


def _variants(path: Path, word: str) -> Iterator[Path]:
    words = chain([word], (f"{word}-{number}" for number in count(2)))
    return (path.with_stem(f"{path.stem}.{word}") for word in words)


@contextmanager
def scratch_folder(parent: Path, prefix: str = ".raytraits-") -> Iterator[Path]:
    """A temporary folder. Those that killed processes left in `parent` are removed first."""
    parent.mkdir(parents=True, exist_ok=True)
    for left in parent.glob(f"{prefix}*"):
        with suppress(Timeout, OSError):
            # The mark holds the folder's own name, so a copy that the user made is spared.
            mine = left.stat().st_uid == os.getuid()
            if mine and (left / SCRATCH_MARK).read_bytes() == os.fsencode(left.name):
                with FileLock(left / "lock", blocking=False):
                    shutil.rmtree(left)
    with (
        tempfile.TemporaryDirectory("", prefix, parent, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, "lock")),
    ):
        Path(folder, SCRATCH_MARK).write_text(Path(folder).name)
        yield Path(folder)
