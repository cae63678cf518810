"""The one training loop, for pretraining stages, trials and refits alike."""

import math
import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from raytraits.learn.fit import Arrays, Checkpoint, Fit, Inputs, Model, Outcome, Status
from raytraits.learn.learner import Learner
from raytraits.learn.losses import constant_loss

CPU = torch.device("cpu")
# A smaller relative fall in validation loss does not reset the patience.
LEAST_IMPROVEMENT = 0.001
# A fit has diverged if its training faces' loss ends this many times above both where it began
# and what a constant answer would get.
DIVERGED_GROWTH = 2
PROBE_FACES = 128


def train(
    fit: Fit,
    inputs: Inputs | Tensor,
    parent: Model | None = None,
    device: torch.device = CPU,
    resume: Checkpoint | None = None,
    after_epoch: Callable[[Checkpoint], None] | None = None,
) -> Outcome:
    """Train, starting from `parent` if given. With validation faces the best epoch is kept."""
    learner, settings = Learner(fit, inputs, parent, device), fit.loop_settings
    probe = fit.training.some(PROBE_FACES)
    loss_before = learner.loss(probe)

    training: tuple[float, ...] = ()
    validation: tuple[float, ...] = ()
    best: Arrays = {}
    if resume is not None:
        training, validation = resume.training_loss, resume.validation_loss
        best = _part("best/", resume.arrays)
        learner.network.restore(_part("network/", resume.arrays))
        learner.optimizer.restore(_part("optimizer/", resume.arrays))

    def ended(status: Status, reason: str, model: Model | None = None) -> Outcome:
        return Outcome(status, reason, training, validation, model, step_seconds=seconds)

    last_epoch, seconds = fit.stop_after or settings.epochs, 0.0
    while len(training) < last_epoch and not levelled_off(validation, settings.patience):
        if _behind(validation, fit.prune_above):
            return ended("pruned", "behind earlier trials")
        started = time.thread_time()
        training += (learner.train_epoch(len(training)),)
        seconds += time.thread_time() - started
        if fit.validation is not None:
            validation += (learner.loss(fit.validation),)
        if not all(map(math.isfinite, training[-1:] + validation[-1:])):
            return ended("diverged", f"the loss was not finite in epoch {len(training)}")
        if validation and validation[-1] < min(validation[:-1], default=math.inf):
            best = learner.network.export()
        if after_epoch is not None:
            after_epoch(Checkpoint(training, validation, _state(learner, best)))

    limit = DIVERGED_GROWTH * max(
        loss_before, constant_loss(fit.task, torch.tensor(fit.training.labels))
    )
    if not (loss_after := learner.loss(probe)) <= limit:
        reason = f"the training loss grew from {loss_before:.3g} to {loss_after:.3g}"
        return ended("diverged", reason)
    model = Model(fit.shape, fit.task, fit.outputs, best or learner.network.export())
    return ended("complete", "", model)


def levelled_off(validation: Sequence[float], patience: int | None) -> bool:
    if patience is None or len(validation) <= patience:
        return False
    return min(validation[-patience:]) > min(validation[:-patience]) * (1 - LEAST_IMPROVEMENT)


def _behind(validation: Sequence[float], limits: Sequence[float]) -> bool:
    return 0 < len(validation) <= len(limits) and min(validation) > limits[len(validation) - 1]


def _state(learner: Learner, best: Arrays) -> Arrays:
    network, optimizer = learner.network.export(), learner.optimizer.export()
    parts = {"network/": network, "optimizer/": optimizer, "best/": best}
    return {prefix + name: part[name] for prefix, part in parts.items() for name in part}


def _part(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
