"""Weighs several models' predictions into one."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from raytraits.learn.fit import Examples, Labels
from raytraits.learn.settings import Task

PARTS = 5
SUM_STIFFNESS = 1e3  # of the extra equation that holds the weights' sum at 1


def blend_weights(predictions: Labels, labels: Labels) -> NDArray[np.float64]:
    """(members, faces, traits) -> (members,): the shares with the least squared error."""
    rated = ~np.isnan(labels)
    errors = (predictions - labels)[:, rated].T / np.sqrt(max(1, rated.sum()))
    equations = np.vstack([errors, np.full(len(predictions), SUM_STIFFNESS)])
    weights, _ = nnls(equations, np.r_[np.zeros(len(errors)), SUM_STIFFNESS])
    return np.asarray(weights / weights.sum())


def blend(weights: NDArray[np.float64], predictions: Labels) -> Labels:
    return np.tensordot(weights, predictions, 1).astype(np.float32)


def blend_loss(task: Task, predictions: Labels, faces: Examples) -> float:
    """With each person blended by weights from other people, or a blend would always win."""
    assert faces.people is not None
    blended, parts = np.empty_like(faces.labels), faces.people % PARTS
    for part in np.unique(parts):
        held = parts == part
        weights = blend_weights(predictions[:, ~held], faces.labels[~held])
        blended[held] = blend(weights, predictions[:, held])
    import torch  # here, so that a finished study without an ensemble can do without it

    from raytraits.learn.losses import face_losses

    outputs = torch.tensor(blended)
    outputs = outputs if task == "regression" else outputs.logit(eps=1e-6)
    return face_losses(task, outputs, torch.tensor(faces.labels)).mean().item()
