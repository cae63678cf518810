"""What explaining a study needs to know about the kinds of model."""

from typing import Any

import numpy as np

from raytraits.models.base import Kind
from raytraits.models.encoder import MOST_RIDGE_FACES, FrozenEncoder
from raytraits.models.families import RidgeShape
from raytraits.models.finetune import Finetune
from raytraits.models.fit import Examples, Fit, Inputs, Labels, Model, Rows
from raytraits.models.readings import Measures
from raytraits.models.settings import RidgeSettings
from raytraits.models.training import features


def stand_in(kind: Kind, faces: int) -> Kind | None:
    """Return a cheap model of the same photos, if this one is too dear to train many times over."""
    if not isinstance(kind, Finetune):
        return None
    head: Any = "kernel" if faces <= MOST_RIDGE_FACES else "neural"
    return FrozenEncoder(kind.encoder, head, crops=("wide",))


def stage_outputs(stage: Model, inputs: Inputs, trainings: list[Rows]) -> list[Labels]:
    """(faces, outputs) for each fold: what a stage predicts, as that fold's model is given it."""
    everyone = np.arange(len(inputs))
    if not isinstance(stage.shape, RidgeShape):
        from raytraits.models.training.batches import CPU

        return [stage.shape.predict(stage, inputs, everyone, CPU)] * len(trainings)
    layers = stage.weights["layers"].item()
    means = (features.mean_of(features.chosen(inputs, rows, layers)) for rows in trainings)
    return [
        features.outputs(stage.weights | {"mean": mean}, inputs, everyone).astype(np.float32)
        for mean in means
    ]


def ridge_predictions(columns: Inputs, training: Examples, test: Rows) -> Labels:
    """Predict the test faces by a ridge regression on any columns of numbers."""
    shape, outputs = RidgeShape(Measures()), ("",) * training.labels.shape[1]
    fit = Fit(shape, "regression", outputs, RidgeSettings(), 0, training)
    model = shape.fit(fit, columns, None, None).model
    assert model is not None
    return shape.predict(model, columns, test, None)
