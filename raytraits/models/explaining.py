"""What explaining a study needs to know about the kinds of model."""

from typing import Any

import numpy as np

from raytraits.models.base import Kind
from raytraits.models.encoder import MOST_RIDGE_FACES, FrozenEncoder
from raytraits.models.families import RidgeShape
from raytraits.models.finetune import Finetune
from raytraits.models.fit import Inputs, Labels, Model, Rows
from raytraits.models.training import features


def stand_in(kind: Kind, faces: int) -> Kind | None:
    """Return a cheap model of the same photos, if this one is too dear to train many times over."""
    if not isinstance(kind, Finetune):
        return None
    head: Any = "kernel" if faces <= MOST_RIDGE_FACES else "neural"
    return FrozenEncoder(kind.encoder, head, crops=("wide",))


def stage_outputs(stage: Model, inputs: Inputs, rows: Rows) -> Labels:
    """(faces, outputs): what a stage predicts for these faces, as a model that borrows sees it."""
    if not isinstance(stage.shape, RidgeShape):
        from raytraits.models.training.batches import CPU

        return stage.shape.predict(stage, inputs, rows, CPU)
    mean = features.mean_of(features.chosen(inputs, rows, stage.weights["layers"].item()))
    return features.outputs(stage.weights | {"mean": mean}, inputs, rows).astype(np.float32)
