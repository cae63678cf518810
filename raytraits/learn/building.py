"""Builds the network of a shape."""

import math

from torch import Tensor

from raytraits.learn.cnn import Cnn
from raytraits.learn.fit import Inputs
from raytraits.learn.network import Network
from raytraits.learn.pretrained import Finetuned, NeuralHead
from raytraits.learn.shapes import CnnShape, FinetuneShape, NeuralShape, Shape


def build(shape: Shape, inputs: Inputs | Tensor, outputs: int, dropout: float = 0.0) -> Network:
    match shape:
        case CnnShape():
            return Cnn(shape, outputs, dropout)
        case NeuralShape():
            return NeuralHead(shape, math.prod(inputs.shape[1:]), outputs, dropout)
        case FinetuneShape():
            return Finetuned(shape, outputs, dropout)
    raise TypeError(f"{shape} is no network")
