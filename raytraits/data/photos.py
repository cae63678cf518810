"""Lists a folder's photos and finds the ones that a table names."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from raytraits.data.text import fold, loose_id
from raytraits.errors import RaytraitsError

# Labs often convert these for their survey, and leave the original beside the new file.
OFTEN_CONVERTED = (".heic", ".heif", ".hif", ".avif", ".jfif", ".gif")
SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", *OFTEN_CONVERTED}
MAX_BYTES = 1_000_000_000
FILE_NAME = re.compile(rf"(?i).+\.(?:{'|'.join(suffix[1:] for suffix in sorted(SUFFIXES))})")


class AmbiguousNameError(RaytraitsError):
    def __init__(self, name: str, photos: list[str]) -> None:
        super().__init__(
            f"{name!r} matches both {photos[0]} and {photos[1]}. Write the whole path, choose the "
            "photos with include, or give image_pattern if the row is meant for several."
        )
        self.photos = photos


def list_photos(folder: Path) -> list[str]:
    """Return sorted paths relative to `folder`, skipping hidden files and folders."""
    if not folder.is_dir():
        raise RaytraitsError(f"There is no folder {folder}. Relative paths start from --data.")
    photos, visited = [], set()
    for parent, children, names in os.walk(folder, onerror=_reraise, followlinks=True):
        visited.add(Path(parent).resolve())
        children[:] = [
            child
            for child in sorted(children)
            if not child.startswith(".") and Path(parent, child).resolve() not in visited
        ]
        prefix = f"{Path(parent).relative_to(folder).as_posix()}/".removeprefix("./")
        photos += [prefix + n for n in names if not n.startswith(".") and without_suffix(n) != n]
    if not photos:
        raise RaytraitsError(f"{folder} holds no photos ({', '.join(sorted(SUFFIXES))}).")
    if garbled := next((photo for photo in photos if re.search("[\udc80-\udcff]", photo)), None):
        raise RaytraitsError(f"{folder}: the name {garbled!a} is not UTF-8. Rename it.")
    return sorted(photos)


def _reraise(error: OSError) -> None:
    raise error  # os.walk would silently skip a folder that it cannot open


def id_in_name(pattern: str, image: str) -> str | None:
    found = re.search(pattern, image.rpartition("/")[2])
    return found[1] if found else None


def fits(photo: str, glob: str) -> bool:
    """Tell whether `glob` matches a folder, the file's name, or several parts of the path."""
    return fnmatchcase(f"/{fold(photo)}/", f"*/{fold(glob).removeprefix('./').strip('/')}/*")


def folder_of(image: str) -> str:
    return PurePosixPath(image).parent.name


def without_suffix(image: str) -> str:
    stem, dot, suffix = image.rpartition(".")
    return stem if f"{dot}{suffix.lower()}" in SUFFIXES else image


def file_name_in(text: str) -> str | None:
    """Return the path of the one photo that a name, an address, a list or some HTML holds."""
    pieces = (piece.strip() for piece in re.split(r"""["'<>=?&#\[\]\n]""", unquote(text)))
    paths = {piece for piece in pieces if without_suffix(piece) != piece}
    return paths.pop().replace("\\", "/") if len(paths) == 1 else None


class Names:
    """Finds photos by name. A number also matches without its leading zeros."""

    def __init__(self, named: Iterable[tuple[str | None, str]]) -> None:
        self._exact: dict[str, list[str]] = defaultdict(list)
        self._loose: dict[str, list[str]] = defaultdict(list)
        for name, photo in named:
            if name:
                self._exact[folded := fold(name)].append(photo)
                if folded[:1].isdigit():
                    self._loose[loose_id(folded)].append(photo)

    def find(self, name: str) -> list[str]:
        return self._exact.get(fold(name)) or self._loose.get(loose_id(name), [])


class PhotoIndex:
    """Finds photos by the id that a pattern takes from their names, or else by path or name."""

    def __init__(
        self,
        photos: list[str],
        pattern: str | None = None,
        folder: str = "",
        aliases: Mapping[str, str] | None = None,
        renamed: Mapping[str, str] | None = None,
    ) -> None:
        """`aliases` gives some photos a second name. `renamed` translates a table's names."""
        self._renamed = None if renamed is None else Names(renamed.items())
        self._folders = {fold(folder_of(photo)) for photo in photos} - {""}
        self._folder = f"/{fold(folder)}/"
        self._by_id = Names((id_in_name(pattern, p), p) for p in photos if pattern)
        paths = ((photo, (aliases or {}).get(photo, photo)) for photo in photos)
        self._by_path = Names(
            (name, photo) for photo, alias in paths for name in _endings(photo) | _endings(alias)
        )

    def find(self, name: str) -> list[str]:
        if self._renamed:
            return [photo for own in self._renamed.find(name) for photo in self._find(own)]
        if found := self._find(name):
            return found
        path = file_name_in(name)
        return self._find(path) if path and path != name else []

    def knows(self, name: str) -> bool:
        return bool(self.candidates(name))

    def candidates(self, name: str) -> frozenset[str]:
        """Return the photos that a name may stand for, however it is matched."""
        return named_photos([name], self.find) or named_photos([name], self._by_end)

    def finder(self, names: Iterable[str]) -> Callable[[str], list[str]]:
        """Match a table's names. If all its paths lead through other folders, go by their ends."""
        paths = [name for name in names if "/" in name or "\\" in name or file_name_in(name)]
        if self._renamed or any(named_photos([path], self.find) for path in paths):
            return self.find
        seen: dict[str, tuple[str, str]] = {}
        for path in paths:
            above, photos = self._ending(path)
            if len(photos) == 1 and seen.setdefault(photos[0], (above, path))[0] != above:
                raise RaytraitsError(
                    f"Both {seen[photos[0]][1]!r} and {path!r} end like {photos[0]}, but may be "
                    "different photos. Put the photos in folders that are named as in the table."
                )
        return lambda name: self.find(name) or self._by_end(name)

    def _by_end(self, name: str) -> list[str]:
        photos = [] if self._renamed else self._ending(name)[1]
        if len(photos) > 1:
            raise AmbiguousNameError(name, photos)
        return photos

    def _ending(self, name: str) -> tuple[str, list[str]]:
        """Find the photos with the longest common end, and the name's folder above that end."""
        parts = ["", *(file_name_in(name) or name).replace("\\", "/").split("/")]
        if len(parts) == 2 and without_suffix(parts[1]) == parts[1]:
            return "", []
        for above, start in zip(map(fold, parts), range(1, len(parts)), strict=False):
            end = "/".join(parts[start:])
            if photos := self._by_path.find(end) or self._by_path.find(without_suffix(end)):
                # That folder is among the photos', and lacks this one.
                return above, [] if above in self._folders else photos
        return "", []

    def _find(self, name: str) -> list[str]:
        if found := self._by_id.find(name):
            return found
        name = name.replace("\\", "/").removeprefix("./")
        # Experiment software logs a full path or URL, so try the part after the photos' folder.
        _, through, below = f"/{fold(name)}".rpartition(self._folder)
        found = self._by_path.find(name) or (self._by_path.find(below) if through else [])
        if len(found) <= 1:
            return found
        if exact := [photo for photo in found if photo in (name, below)]:
            return exact[:1]
        converted = [photo for photo in found if not photo.lower().endswith(OFTEN_CONVERTED)]
        if len(converted) == 1 and len(set(map(without_suffix, found))) == 1:
            return converted
        raise AmbiguousNameError(name, found)


def named_photos(texts: Iterable[str], find: Callable[[str], list[str]]) -> frozenset[str]:
    """Return every photo that one of the texts matches, even if the match is ambiguous."""
    photos: set[str] = set()
    for text in texts:
        try:
            photos.update(find(text))
        except AmbiguousNameError as ambiguity:
            photos.update(ambiguity.photos)
    return frozenset(photos)


def _endings(photo: str) -> set[str]:
    parts = photo.split("/")
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    return {*tails, *map(without_suffix, tails)}


def read_photo(path: Path) -> bytes:
    """Read a photo. A broken link or a forbidden file gives no bytes, so it is dropped later."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RaytraitsError(f"{path} is larger than a photo may be ({MAX_BYTES:,} bytes).")
        return path.read_bytes()
    except (FileNotFoundError, PermissionError):
        return b""
