"""Lists a folder's photos and finds the ones that a table names."""

import os
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from raytraits.data.tables import fold
from raytraits.errors import RaytraitsError

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp"}


def list_photos(folder: Path) -> list[str]:
    """Sorted paths relative to `folder`, without hidden files and folders."""
    if not folder.is_dir():
        raise RaytraitsError(f"There is no folder {folder}. Relative paths start from --data.")
    photos, visited = [], set()
    for parent, children, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        children[:] = [
            child
            for child in sorted(children)
            if not child.startswith(".") and Path(parent, child).resolve() not in visited
        ]
        relative = Path(parent).relative_to(folder)
        photos += [
            (relative / name).as_posix()
            for name in names
            if not name.startswith(".") and Path(name).suffix.lower() in SUFFIXES
        ]
    if not photos:
        raise RaytraitsError(f"{folder} holds no photos ({', '.join(sorted(SUFFIXES))}).")
    return sorted(photos)


def loose_id(text: str) -> str:
    """An id as it survives a spreadsheet, where 007 becomes 7 or 7.0."""
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", fold(text))
    return number[1] if number else fold(text)


def id_in_name(pattern: str, image: str) -> str | None:
    found = re.search(pattern, PurePosixPath(image).name)
    return found[1] if found else None


def without_suffix(image: str) -> str:
    stem, _, suffix = image.rpartition(".")
    return stem if f".{suffix.lower()}" in SUFFIXES else image


class PhotoIndex:
    """Looks photos up by path, name or stem, or by the part of the name that a pattern picks."""

    def __init__(self, photos: list[str], pattern: str | None) -> None:
        self._several_allowed = pattern is not None
        self._exact: dict[str, list[str]] = defaultdict(list)
        self._loose: dict[str, list[str]] = defaultdict(list)
        for photo in photos:
            if pattern is None:
                parts = photo.split("/")
                tails = ["/".join(parts[start:]) for start in range(len(parts))]
                names = [*tails, *map(without_suffix, tails)]
            else:
                names = [name] if (name := id_in_name(pattern, photo)) else []
            for key in set(map(fold, names)):
                self._exact[key].append(photo)
            for key in set(map(loose_id, names)):
                self._loose[key].append(photo)

    def find(self, name: str, where: str) -> list[str]:
        name = name.replace("\\", "/").removeprefix("./")
        found = self._exact.get(fold(name)) or self._loose.get(loose_id(name), [])
        if len(found) <= 1 or self._several_allowed:
            return found
        if name in found:
            return [name]
        raise RaytraitsError(
            f"{where}: {name!r} matches both {found[0]} and {found[1]}. Write the whole path, "
            "or give image_pattern if the row is meant for several photos."
        )


def read_photo(path: Path) -> bytes:
    """A broken link or a forbidden file reads as empty, and so is dropped like an empty one."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, PermissionError):
        return b""
