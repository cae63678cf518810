"""Asks at the terminal. Every text may come from the user's files, so none is printed as it is."""

from collections.abc import Callable, Collection, Sequence

import questionary

from raytraits.terminal import harmless

LATER = "Leave this open; I will write it in the study file"


def select(question: str, labels: Sequence[str]) -> int | None:
    """Return the number of the chosen label. Enter alone chooses none."""
    choices = _numbered([LATER, *labels])
    chosen: int = questionary.select(_plain(question), choices).unsafe_ask()
    return chosen - 1 if chosen else None


def tick(question: str, labels: Sequence[str], ticked: Collection[int]) -> list[int]:
    instruction = "(Space ticks, Enter goes on)"
    asked = questionary.checkbox(
        _plain(question), _numbered(labels, ticked), instruction=instruction
    )
    return list(asked.unsafe_ask())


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
