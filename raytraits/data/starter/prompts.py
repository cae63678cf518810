"""Asks at the terminal. Every text may come from the user's files, so none is printed as it is."""

from collections.abc import Callable, Collection, Sequence

import questionary

from raytraits.terminal import harmless

LATER = "None of these; I will write it in the study file"


def select(
    question: str, labels: Sequence[str], none: str | None = LATER, has_guess: bool = True
) -> int | None:
    """Return the number of the chosen label, or None for `none`, the default if no guess."""
    choices = _numbered([*labels, none] if none else labels)
    start = choices[0 if has_guess else -1]
    chosen: int = questionary.select(_plain(question), choices, start).unsafe_ask()
    return chosen if chosen < len(labels) else None


def tick(question: str, labels: Sequence[str], ticked: Collection[int]) -> list[int]:
    chosen: list[int] = questionary.checkbox(
        _plain(question),
        _numbered(labels, ticked),
        instruction="(Space ticks, Enter goes on)",
        validate=lambda chosen: bool(chosen) or "Tick at least one with the space bar.",
    ).unsafe_ask()
    return chosen


def text(question: str, guess: str, problem: Callable[[str], str | None]) -> str:
    """Ask for a text until `problem` finds none. Enter alone takes the guess, if there is one."""
    answer: str = questionary.text(
        _plain(question),
        instruction=_plain(f"[{guess}]") if guess else None,
        validate=lambda typed: problem(typed.strip() or guess) or True,
    ).unsafe_ask()
    return answer.strip() or guess


def confirm(question: str) -> bool:
    return bool(questionary.confirm(question, auto_enter=False).unsafe_ask())


def _numbered(labels: Sequence[str], ticked: Collection[int] = ()) -> list[questionary.Choice]:
    return [questionary.Choice(_plain(one), n, checked=n in ticked) for n, one in enumerate(labels)]


def _plain(words: str) -> str:
    return harmless(" ".join(words.split()))
