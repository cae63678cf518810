"""The user's photos, and the ways in which a table's names may point to them."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path

from raytraits.data.photos import Names, PhotoIndex, id_in_name
from raytraits.study.layouts import CFD_PERSON

Found = dict[str, frozenset[str]]  # the photos of each name that has some
NAME_PATTERNS = (
    r"^(\d+)_",
    r"^([^_]+)_",
    r"^([^-]+)-",
    r"^([^_ .-]+)",
    *(rf"^(?:[^_ .-]+[_ -]+){{{parts}}}([^_ .-]+)" for parts in (1, 2, 3)),
    r"^([A-Za-z]*\d+)",
    r"(\d+)",
    r"^([^\W\d_]+)",
)
SAMPLE = 300  # names that decide between patterns


class Stock:
    def __init__(
        self, folder: Path, photos: list[str], pattern: str | None, renamed: dict[str, str] | None
    ) -> None:
        self.folder, self.photos, self.is_renamed = folder, photos, renamed is not None
        self.index_by = cache(lambda own: PhotoIndex(photos, own, folder.name, renamed=renamed))
        self.index = self.index_by(pattern)
        self._finders: dict[str | None, Callable[[str], Collection[str]]] = {
            None: cache(self.index.candidates)
        }
        for own in () if pattern or renamed else (CFD_PERSON, *NAME_PATTERNS):
            self._finders[own] = cache(Names((id_in_name(own, one), one) for one in photos).find)

    def find(self, names: Iterable[str], pattern: str | None) -> Found:
        found = ((name, self._finders[pattern](name)) for name in names)
        return {name: frozenset(photos) for name, photos in found if photos}

    def readings(self, names: list[str]) -> dict[str | None, Found]:
        """Match the photos' whole names or else a part, by each image_pattern that fits best."""
        tried = {pattern: self.find(names[:SAMPLE], pattern) for pattern in self._finders}
        most = max(map(len, tried.values()))
        best: dict[str | None, Found] = {}
        for pattern, found in tried.items():
            if found and len(found) == most and None not in best and found not in best.values():
                best[pattern] = found
        return {pattern: self.find(names, pattern) for pattern in best}
