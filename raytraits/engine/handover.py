"""Decides which waiting Tune trial gets an actor that has just come free."""

from collections.abc import Callable
from typing import Any

from ray.tune.schedulers import FIFOScheduler


class Handover(FIFOScheduler):
    """The oldest trial whose own actor is not starting already.

    Tune's choice, the oldest of all, kills that starting actor. Where fits end faster than an
    actor starts, new actors then never get to work, and most of a large cluster stays idle.
    """

    def __init__(self, live_slots: Callable[[], int]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._live_slots = live_slots
        self._trials: list[Any] = []

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._trials.append(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        self._trials = [trial for trial in self._trials if not trial.is_finished()]
        waiting = [trial for trial in self._trials if trial.temporary_state.ray_actor is None]
        # Slots go to the oldest trials, and the free actor holds one.
        starting = self._live_slots() - (len(self._trials) - len(waiting)) - 1
        return waiting[min(max(0, starting), len(waiting) - 1)] if waiting else None

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune saves its scheduler, but a rerun never restores it
