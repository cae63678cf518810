"""Writes a data set's keys and open questions as a study file with comments."""

from collections.abc import Iterator
from typing import Any

import yaml

from raytraits.data.starter.draft import Entry
from raytraits.notices import PERCEPTION
from raytraits.study.dataset import MUST_CHOOSE

MUST = "YOU MUST"  # begins a comment that the user must act on before the study can run
MOST_PEOPLE_FOR_REPEATS = {3: 300, 2: 600}  # with more people, one split is steady enough


def study_text(name: str, entries: list[Entry], people: int, omi: str, borrow: bool) -> str:
    lines = [line for entry in entries for line in _lines(entry)]
    if needs := [" or ".join(entry.needs) for entry in entries if entry.needs]:
        lines += [
            "# The study is refused until it has these keys.",
            f"{MUST_CHOOSE}: {_yaml(needs)}",
        ]
    repeats = next((n for n, most in MOST_PEOPLE_FOR_REPEATS.items() if people <= most), 1)
    off = "" if borrow else "# "
    parts = [f"# {PERCEPTION}", f"target: {_yaml(name)}", "datasets:", f"  {_yaml(name)}:"]
    parts += [f"    {line}" for line in lines]
    if omi:
        parts.append(
            "  # Rated faces to borrow from. Their licence is non-commercial, and binds the model."
        )
        parts.append(f"  {off}omi: {_yaml({'layout': 'omi', 'root': omi})}")
    parts += ["", "models: [encoder]      # there are also landmarks, cnn, finetune and ensemble"]
    if omi:
        parts.append(f"{off}regimes: {{baseline: [], borrowed: [omi]}}")
    parts.append("folds: 5               # no person is in two of them")
    parts.append(f"repeats: {repeats}             # the folds are drawn this many times")
    return "\n".join(parts) + "\n"


def _lines(entry: Entry) -> Iterator[str]:
    if entry.needs:
        yield _comment(f"{MUST} choose. {entry.why}")
    elif entry.why and entry.choices[0].keys:
        yield _comment(entry.why)
    for choice in entry.choices:
        if choice.label:
            yield _comment(f"  {choice.label}")
        for key, value in choice.keys.items():
            same = key == "traits" and all(name == source for name, source in value.items())
            value = list(value) if same else value
            yield f"{'' if entry.settled else '# '}{key}: {_yaml(value)}"


def _comment(text: str) -> str:
    """A line break in a name from the user's files must not end the comment."""
    return "# " + "".join(c if c.isprintable() else " " for c in text)


def _yaml(value: object) -> str:
    """Write a value on one line. Double quotes are used if it needs escapes, as for line breaks."""
    options: Any = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False}
    text: str = yaml.safe_dump([value], width=10**9, **options).strip()
    if not text.isprintable():
        text = yaml.safe_dump([value], width=10**9, default_style='"', **options).strip()
    return text[1:-1]
