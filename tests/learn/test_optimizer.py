from copy import deepcopy
from functools import partial

import pytest
import torch

from raytraits.learn.cnn import Cnn
from raytraits.learn.optimizer import Optimizer
from raytraits.learn.settings import Settings
from tests.toys import SHAPE

CLASSES = {"adam": torch.optim.AdamW, "sgd": partial(torch.optim.SGD, momentum=0.9)}


@pytest.mark.parametrize("name", CLASSES)
def test_steps_are_those_of_pytorchs_unfused_classes(name):
    torch.manual_seed(0)
    ours, pixels = Cnn(SHAPE, 2), torch.randn(5, 3, 12, 12)
    theirs = deepcopy(ours)
    ours.place(torch.device("cpu"))
    settings = Settings(optimizer=name, learning_rate=0.01, weight_decay=0.1, schedule="constant")
    own = Optimizer(ours, settings)
    reference = CLASSES[name](theirs.parameters(), lr=0.01, weight_decay=0.1)
    for _ in range(4):
        reference.zero_grad()
        for network in ours, theirs:
            (network(pixels) - 1).square().mean().backward()
        own.step(0.5)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-5)
