"""Compares names as people mean them."""

import re
import unicodedata

MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", ".", "-"}


def fold(text: str) -> str:
    """Text as it is compared: case, spacing and Unicode spelling do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def loose_id(text: str) -> str:
    """An id as it survives a spreadsheet, where 007 becomes 7 or 7.0."""
    folded = fold(text)
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", folded)
    return number[1] if number else folded


def as_number(text: str) -> float | None:
    """With a decimal point or comma. None for anything else, 'inf' and '1_0' included."""
    digits = text.replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", digits):
        return float(digits.replace(",", "."))
    return None
