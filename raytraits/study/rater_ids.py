"""Replaces a rater's id by a checksum, which finds the rater in the table but names nobody."""

import hashlib
import unicodedata

PREFIX = "sha256:"


def hidden(rater: str) -> str:
    if rater.startswith(PREFIX):
        return rater
    # A spreadsheet may change an id's case, or drop its leading zeros.
    plain = unicodedata.normalize("NFKC", rater).casefold().strip().lstrip("0")
    return PREFIX + hashlib.sha256(plain.encode()).hexdigest()[:12]
