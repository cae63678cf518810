"""Losses that ignore missing labels."""

import torch
from torch import Tensor
from torch.nn import functional

from raytraits.models import fit
from raytraits.models.fit import Labels
from raytraits.models.settings import SCALE, Task


def face_losses(task: Task, outputs: Tensor, labels: Tensor) -> Tensor:
    """(faces, traits) twice -> (faces,): the mean loss over each face's rated traits.

    Squared Euclidean distance for regression, sigmoid cross-entropy for classification.
    """
    rated = ~labels.isnan()
    # Masking alone is not enough: zero times a NaN gradient is NaN.
    targets = labels.nan_to_num()
    if task == "regression":
        losses = (outputs - targets).square()
    else:
        losses = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
    return torch.where(rated, losses, 0).sum(1) / rated.sum(1).clamp(min=1)


def as_predictions(task: Task, outputs: Tensor) -> Labels:
    """Ratings clipped to the scale, or the probability of the upper class."""
    return (outputs.clamp(*SCALE) if task == "regression" else outputs.sigmoid()).numpy()


def prediction_loss(task: Task, predictions: Labels, labels: Labels) -> float:
    """The mean loss of ratings or probabilities, for a model that has no logits."""
    return float(fit.face_losses(task, predictions, labels).mean())


def best_constant(task: Task, labels: Tensor) -> Tensor:
    """(faces, traits) -> (traits,): the output with the least loss if faces are ignored."""
    mean = labels.nanmean(0)
    return (mean if task == "regression" else mean.logit(eps=0.01)).nan_to_num()


def constant_loss(task: Task, labels: Tensor) -> float:
    return face_losses(task, best_constant(task, labels).expand_as(labels), labels).mean().item()
