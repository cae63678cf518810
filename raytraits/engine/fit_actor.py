"""The Ray Tune trainable: it runs one whole fit per trial and keeps its faces between trials."""

from dataclasses import replace
from typing import Any

import torch
from ray import tune

from raytraits.engine.board import Board
from raytraits.engine.jobs import Job
from raytraits.engine.worker import configure_torch, one_line
from raytraits.learn.fit import Images, Model, Outcome
from raytraits.learn.loop import train


class FitActor(tune.Trainable):
    def setup(  # type: ignore[override]
        self,
        config: dict[str, Any],
        board: Board,
        images: Images,
        parents: dict[str, Model],
        device: str,
    ) -> None:
        configure_torch()
        self._board, self._parents, self._device = board, parents, torch.device(device)
        self._images = images if device == "cpu" else torch.tensor(images, device=device)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        ticket = self.config["ticket"]
        job: Job = self._board.take(f"job/{ticket}")
        parent = self._parents[job.parent] if job.parent else None
        try:
            outcome = train(job.fit, self._images, parent, self._device)
        except Exception as error:  # out of memory, say: this trial fails and the actor lives on
            outcome = Outcome("failed", one_line(error))
        self._board.pin(
            f"outcome/{ticket}", outcome if job.keeps_model else replace(outcome, model=None)
        )
        return {"done": True, "status": outcome.status}
