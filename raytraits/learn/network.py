"""The paper's CNN: two convolution blocks, one hidden layer, one output per trait."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from raytraits.learn.fit import Arrays, Model
from raytraits.learn.settings import CnnShape


class Cnn(nn.Module):
    offset: Tensor

    def __init__(self, shape: CnnShape, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        first, second, kernel = shape.first_channels, shape.second_channels, shape.kernel_size
        self.first = nn.Conv2d(3, first, kernel, padding=kernel // 2)
        self.second = nn.Conv2d(first, second, kernel, padding=kernel // 2)
        grown = 1 - kernel % 2  # an even kernel adds a row and a column
        side = ((shape.image_size + grown) // 2 + grown) // 2
        self.hidden = nn.Linear(second * side * side, shape.hidden_units)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(shape.hidden_units, outputs)
        # The best constant answer, so that training starts at the floor and not far below it.
        self.register_buffer("offset", torch.zeros(outputs))

    def forward(self, pixels: Tensor) -> Tensor:
        """(faces, 3, size, size) -> (faces, outputs): ratings, or logits for a classifier."""
        # Pooling before ReLU gives the same values for a quarter of the ReLUs.
        maps = functional.max_pool2d(self.first(pixels), 2).relu()
        maps = functional.max_pool2d(self.second(maps), 2).relu()
        # In channels-last memory this order of features needs no copy.
        features = self.hidden(maps.permute(0, 2, 3, 1).flatten(1)).relu()
        outputs: Tensor = self.head(self.dropout(features)) + self.offset
        return outputs

    def inherit(self, parent: Model, outputs: tuple[str, ...], frozen_layers: int) -> None:
        """Take the parent's layers, and those rows of its head whose output has the same name."""
        weights = self.export()
        for name, inherited in parent.weights.items():
            if name.startswith("head."):
                for output in set(outputs) & set(parent.outputs):
                    weights[name][outputs.index(output)] = inherited[parent.outputs.index(output)]
            elif name != "offset":
                weights[name] = inherited
        self.restore(weights)
        for layer in (self.first, self.second, self.hidden)[:frozen_layers]:
            layer.requires_grad_(False)

    def export(self) -> Arrays:
        state = self.state_dict()
        return {name: np.array(value.cpu().numpy(), order="C") for name, value in state.items()}

    def restore(self, weights: Arrays) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})

    def place(self, device: torch.device) -> None:
        # Channels-last is the layout of the fast convolution and pooling kernels.
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
