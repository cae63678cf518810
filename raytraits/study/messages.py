"""Rewrites pydantic's errors for someone who edits a study file."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from raytraits.errors import nearest_hint


def describe(error: ValidationError) -> list[str]:
    """Return a line per problem, with the key, its value, and the nearest valid one."""
    lines: dict[str, str] = {}
    for details in error.errors():
        parts = (part for part in details["loc"] if isinstance(part, str))
        key = ".".join(part for part in parts if not re.fullmatch(r"\[\w+\]", part))
        # A list whose only item is refused is reported as empty too, so keep the first error.
        lines.setdefault(key, f"{key}: {_problem(details)}" if key else _problem(details))
    return list(lines.values())


def _problem(details: ErrorDetails) -> str:
    value, context = details["input"], details.get("ctx", {})
    shown = "an empty value" if value is None else repr(value)[:80]
    match details["type"]:
        case "value_error":
            return str(context["error"])
        case "missing":
            return "is missing" if isinstance(value, dict) else f"{shown} has too few items"
        case "literal_error" | "bool_parsing":
            choices = re.findall(r"'([^']*)'", context.get("expected", "'true' or 'false'"))
            return f"{shown} is not valid; {nearest_hint(value, choices)}"
        case "greater_than_equal":
            return f"{value} is too small; the nearest valid value is {context['ge']}"
        case "less_than_equal":
            return f"{value} is too large; the nearest valid value is {context['le']}"
        case "greater_than":
            return f"{value} is too small; it must be above {context['gt']}"
        case "int_parsing" | "float_parsing":
            return _not_a_number(str(value), whole=details["type"] == "int_parsing")
        case "tuple_type":
            return f"{shown} is not a list; write it in brackets, as in [{value or ''}]"
        case "too_short":
            return "is empty; give at least one"
        case "dict_type" | "model_type" | "dataclass_type":
            return f"{shown} is not valid; write keys and values, as in {{key: value}}"
    return f"{shown} is not valid: {details['msg'].lower()}"


def _not_a_number(text: str, whole: bool) -> str:
    problem = f"{text!r} is not a {'whole ' if whole else ''}number"
    digits = re.search(r"-?\d+([.,]\d+)?([eE]-?\d{1,2})?", text)
    if digits is None:
        return problem
    number = float(digits[0].replace(",", "."))
    return f"{problem}; the nearest valid value is {round(number) if whole else number}"
