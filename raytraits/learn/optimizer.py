"""AdamW, or SGD with momentum, on PyTorch's fused kernels: one pass over each weight.

Through their functions, because the classes import PyTorch's compiler, a second in every worker.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from raytraits.learn.fit import Arrays
from raytraits.learn.settings import Settings

WARM_UP_SHARE = 0.05
BACKBONE_SHARE = 0.03  # of the learning rate, for an encoder's pretrained weights


class Optimizer:
    def __init__(self, network: nn.Module, settings: Settings) -> None:
        self._settings = settings
        self._by_share: dict[float, list[Tensor]] = defaultdict(list)
        # Momentum; for Adam also the mean square and the number of steps.
        self._state: dict[Tensor, list[Tensor]] = {}
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                self._by_share[BACKBONE_SHARE if name.startswith("backbone.") else 1].append(weight)
                self._state[weight] = [torch.zeros_like(weight)]
                if settings.optimizer == "adam":
                    self._state[weight] += torch.zeros_like(weight), weight.new_zeros(())

    @torch.no_grad()
    def step(self, progress: float) -> None:
        """Uses up the gradients. `progress` through the training runs from 0 to 1."""
        for share, members in self._by_share.items():
            weights = [weight for weight in members if weight.grad is not None]
            if weights:
                self._update(weights, share * _learning_rate(self._settings, progress))
            for weight in weights:
                weight.grad = None

    def export(self) -> Arrays:
        return {name: np.array(value.cpu().numpy(), order="C") for name, value in self._named()}

    def restore(self, arrays: Arrays) -> None:
        for name, value in self._named():
            value.copy_(torch.tensor(arrays[name]))

    def _named(self) -> list[tuple[str, Tensor]]:
        values = [value for state in self._state.values() for value in state]
        return [(str(number), value) for number, value in enumerate(values)]

    def _update(self, weights: list[Tensor], rate: float) -> None:
        gradients: list[Any] = [weight.grad for weight in weights]
        momenta, *others = map(list, zip(*map(self._state.__getitem__, weights), strict=True))
        shared: dict[str, Any] = {"lr": rate, "weight_decay": self._settings.weight_decay}
        shared |= {"fused": True, "maximize": False}
        if self._settings.optimizer == "sgd":
            sgd(weights, gradients, momenta, momentum=0.9, dampening=0, nesterov=False, **shared)
        else:
            squares, steps = others
            shared |= {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
            adamw(weights, gradients, momenta, squares, [], steps, **shared)


def _learning_rate(settings: Settings, progress: float) -> float:
    if settings.schedule == "constant":
        return settings.learning_rate
    warm_up = min(1.0, progress / WARM_UP_SHARE)
    return settings.learning_rate * warm_up * (1 + math.cos(math.pi * progress)) / 2
