"""Collects a data set's keys: those that are given, proven by the files, or asked for."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from raytraits.data.starter import prompts

Keys = dict[str, Any]
FEW = 12  # values in a column that can be a condition or a subgroup
EXAMPLES = 3
FOUNDATIONS = {"sheet", "image_column", "face_columns", "shown", "rating_column", "traits", "where"}


@dataclass(frozen=True)
class Choice:
    label: str
    keys: Keys

    def without(self, keys: Collection[str]) -> "Choice":
        return Choice(self.label, {key: own for key, own in self.keys.items() if key not in keys})


@dataclass(frozen=True)
class Entry:
    """A part of the study file. Unless it is `settled`, its choices are written as comments."""

    why: str
    choices: Sequence[Choice]
    settled: bool = True
    needs: Sequence[str] = ()  # the study is refused until it has one of these keys


@dataclass
class Draft:
    given: Keys
    can_ask: bool
    entries: list[Entry] = field(default_factory=list)

    @property
    def keys(self) -> Keys:
        """The keys so far, with the first candidate for each open question."""
        # Words have no first candidate.
        guessed = (e for e in self.entries if e.settled or (e.needs and e.choices[0].label))
        parts = (entry.choices[0].keys for entry in guessed)
        return {key: value for part in parts for key, value in part.items()} | self.given

    def is_open(self, *keys: str) -> bool:
        return any(key in entry.needs for entry in self.entries for key in keys)

    def write(self, keys: Keys, why: str = "") -> None:
        """Settle these keys, in place of what was settled for them before."""
        for key in keys:
            self.drop(key)
        own = {key: self.given.get(key, value) for key, value in keys.items()}
        self.entries.append(Entry(why, [Choice("", own)]))

    def drop(self, key: str) -> None:
        for entry in self.entries:
            if entry.settled:
                entry.choices[0].keys.pop(key, None)

    def suggest(self, keys: Keys, why: str) -> None:
        if self.given.keys().isdisjoint(keys):
            self.entries.append(Entry(why, [Choice("", keys)], settled=False))

    def leave_open(self, question: str, choices: Sequence[Choice], needs: Sequence[str]) -> None:
        self.entries.append(Entry(question, choices, settled=False, needs=needs))
        # The further questions would be about ratings that may be the wrong ones.
        self.can_ask &= FOUNDATIONS.isdisjoint(needs)

    def choose(
        self, question: str, choices: Sequence[Choice], needs: Sequence[str], proven: bool = False
    ) -> int:
        """Take the first choice if the files prove it. Else ask, or leave the question open."""
        chosen = 0 if proven else None
        if self.can_ask and not proven:
            chosen = prompts.select(question, [choice.label for choice in choices])
        if chosen is None:
            self.leave_open(question, choices, needs)
        else:
            self.write(choices[chosen].keys, choices[chosen].label)
        return chosen or 0

    def has(self, *keys: str) -> bool:
        return not self.given.keys().isdisjoint(keys)

    def finish(self) -> None:
        """Write the given keys that no question was about."""
        written = {key for e in self.entries if e.settled for key in e.choices[0].keys}
        if rest := {key: value for key, value in self.given.items() if key not in written}:
            self.write(rest, "As you said.")


def some(values: Iterable[object], most: int = EXAMPLES) -> str:
    """List the first few distinct values, each cut to a length that fits in a question."""
    distinct = list(dict.fromkeys(filter(None, map(str, values))))
    cut = [text if len(text) <= 50 else f"{text[:20]}...{text[-27:]}" for text in distinct[:most]]
    return ", ".join([*cut, "..."] if len(distinct) > most else cut)
