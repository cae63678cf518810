"""Counts the attempts at a job that were lost, and words the cause."""

import re
from collections import Counter
from collections.abc import Callable

from raytraits.errors import RaytraitsError
from raytraits.learn.fit import Outcome

ATTEMPTS = 5
REFUSAL = f"{RaytraitsError.__name__}: "


class Attempts:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._lost: Counter[str] = Counter()

    def lose(self, key: str, cause: str) -> Outcome | None:
        """The job's failure once it has been lost too often, or None if it should run again."""
        if cause.startswith(REFUSAL):  # a node is set up wrongly, which no attempt will mend
            raise RaytraitsError(cause.removeprefix(REFUSAL))
        self._lost[key] += 1
        if self._lost[key] < ATTEMPTS:
            self._say(f"A fit was lost and starts again: {cause}.")
            return None
        return Outcome("failed", f"lost {ATTEMPTS} times; {cause}")

    def forgive(self, key: str) -> None:
        self._lost[key] = 0


def one_line(error: BaseException) -> str:
    return cause_in(f"{type(error).__name__}: {error}")


def cause_in(report: str) -> str:
    """The line that matters, from an exception or from Ray's long account of a lost process."""
    if short := re.search(r"MemoryError|can't allocate memory|low on memory", report):
        return f"out of memory ({short[0]}); a smaller batch_size or network needs less"
    raised = re.findall(r"^(?:\w+\.)*(\w*(?:Error|Exception): .*)", report, re.MULTILINE)
    if raised and "died" not in raised[-1]:
        return str(raised[-1][:400])
    return "its process or node died, as happens when memory runs out"
