"""Replaces a rater's id by a code, which finds the rater in the table but names nobody."""

import hmac
import re
import secrets
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from filelock import FileLock

from raytraits.errors import RaytraitsError
from raytraits.files import atomically
from raytraits.workspace import key_folder

PREFIX = "rater:"
CODE = re.compile(rf"{PREFIX}[0-9a-f]{{12}}")
KEY_FILE = "rater-key"


def hidden(rater: str) -> str:
    """Without the user's secret key, nobody can test whether a code stands for a given id."""
    if CODE.fullmatch(rater):
        return rater
    # A spreadsheet may change an id's case, or drop its leading zeros.
    plain = unicodedata.normalize("NFKC", rater).casefold().strip().lstrip("0")
    return PREFIX + hmac.digest(_key(key_folder()), plain.encode(), "sha256").hex()[:12]


def require_known(texts: Iterable[str], known: Iterable[str]) -> None:
    """Refuse the codes in `texts` if none stands for a `known` id, as with another user's key."""
    codes = {code for text in texts for code in CODE.findall(text)}
    if codes and codes.isdisjoint(map(hidden, known)):
        raise RaytraitsError(
            f"The study names a rater by the code {min(codes)}, which fits nobody in the table. "
            "A stored study.yaml has such codes in place of ids, and they work only with the "
            f"key of the user who ran it. Copy that user's {KEY_FILE} to {key_folder()}, or "
            "write the raters' ids in place of the codes."
        )


@cache
def _key(folder: Path) -> bytes:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f"{KEY_FILE}.lock"):  # two studies at once must not make a key each
        if not (path := folder / KEY_FILE).exists():
            with atomically(path) as draft:
                draft.touch(0o600)
                draft.write_text(f"{secrets.token_hex()}\n")
    return path.read_bytes().strip()
