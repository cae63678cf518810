"""The one training loop, for pretraining stages, trials and refits alike."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from raytraits.models.fit import (
    Arrays,
    Checkpoint,
    Examples,
    Fit,
    Inputs,
    Labels,
    Model,
    Outcome,
    Rows,
    Status,
)
from raytraits.models.settings import Settings
from raytraits.models.training.batches import CPU, DRAWS_PER_FACE, augment, epoch_order, gather
from raytraits.models.training.losses import (
    as_predictions,
    best_constant,
    constant_loss,
    face_losses,
)
from raytraits.models.training.networks import Network

# For early stopping, the validation loss must fall by this share to count as improved.
LEAST_IMPROVEMENT = 0.001
# A fit has diverged if its training faces' loss ends this many times above both where it began
# and what a constant answer would get.
DIVERGED_GROWTH = 2
PROBE_FACES = 128  # the training faces on which that is judged
EVALUATION_BATCH, PREDICTION_BATCH = 32, 8
WARM_UP_SHARE = 0.05
BACKBONE_SHARE = 0.03  # an encoder's pretrained weights get this share of the learning rate


def train(
    fit: Fit,
    inputs: Inputs | Tensor,
    parent: Model | None = None,
    device: torch.device = CPU,
    resume: Checkpoint | None = None,
    after_epoch: Callable[[Checkpoint], None] | None = None,
) -> Outcome:
    """Train, starting from `parent` if given. With validation faces the best epoch is kept."""
    trainer, settings = Trainer(fit, inputs, parent, device), fit.loop_settings
    probe = fit.training.some(PROBE_FACES)
    loss_before, _ = trainer.loss(probe)

    training: tuple[float, ...] = ()
    validation: tuple[float, ...] = ()
    best: Arrays = {}
    by_face: list[Labels] = []
    if resume is not None:
        training, validation = resume.training_loss, resume.validation_loss
        best = _part("best/", resume.arrays)
        trainer.restore(resume.arrays)

    def ended(status: Status, reason: str, model: Model | None = None) -> Outcome:
        outcome = Outcome(status, reason, training, validation, model, step_seconds=seconds)
        # Only trials are compared face by face, and only stages have checkpoints.
        is_trial = by_face and resume is None and after_epoch is None
        return replace(outcome, face_losses=np.array(by_face)) if is_trial else outcome

    last_epoch, seconds = fit.stop_after or settings.epochs, 0.0
    while len(training) < last_epoch and not levelled_off(validation, settings.patience):
        if _behind(validation, fit.prune_above):
            return ended("pruned", "behind earlier trials")
        started = time.thread_time()
        training += (trainer.train_epoch(len(training)),)
        seconds += time.thread_time() - started
        if fit.validation is not None:
            loss, each = trainer.loss(fit.validation)
            validation += (loss,)
            by_face.append(each)
        if not all(map(math.isfinite, training[-1:] + validation[-1:])):
            return ended("diverged", f"the loss was not finite in epoch {len(training)}")
        if validation and validation[-1] < min(validation[:-1], default=math.inf):
            best = trainer.network.export()
        if after_epoch is not None:
            after_epoch(Checkpoint(training, validation, trainer.state(best)))

    limit = DIVERGED_GROWTH * max(
        loss_before, constant_loss(fit.task, torch.tensor(fit.training.labels))
    )
    if not (loss_after := trainer.loss(probe)[0]) <= limit:
        reason = f"the training loss grew from {loss_before:.3g} to {loss_after:.3g}"
        return ended("diverged", reason)
    model = Model(fit.shape, fit.task, fit.outputs, best or trainer.network.export())
    return ended("complete", "", model)


@torch.no_grad()
def predict(model: Model, inputs: Inputs | Tensor, rows: Rows, device: torch.device) -> Labels:
    with torch.random.fork_rng(devices=[]):
        network = model.shape.build(inputs.shape[1:], len(model.outputs)).eval()
    network.restore(model.weights)
    network.place(device)
    starts = range(0, len(rows), PREDICTION_BATCH)
    batches = (gather(inputs, rows[start : start + PREDICTION_BATCH], device) for start in starts)
    return as_predictions(model.task, torch.cat([network(batch) for batch in batches]).cpu())


def levelled_off(validation: Sequence[float], patience: int | None) -> bool:
    if patience is None or len(validation) <= patience:
        return False
    return min(validation[-patience:]) > min(validation[:-patience]) * (1 - LEAST_IMPROVEMENT)


def _behind(validation: Sequence[float], limits: Sequence[float]) -> bool:
    return 0 < len(validation) <= len(limits) and min(validation) > limits[len(validation) - 1]


class Trainer:
    """A network with its optimiser, in one process or as one worker of a data-parallel group.

    The workers of a group draw the same random numbers and split each batch, so they act as one.
    """

    def __init__(
        self, fit: Fit, inputs: Inputs | Tensor, parent: Model | None, device: torch.device
    ) -> None:
        self.fit, self.settings, self.inputs, self.device = fit, fit.loop_settings, inputs, device
        grouped = distributed.is_initialized()
        self.rank = distributed.get_rank() if grouped else 0
        self.workers = distributed.get_world_size() if grouped else 1

        torch.manual_seed(fit.seed)
        self.network = fit.shape.build(inputs.shape[1:], len(fit.outputs), self.settings.dropout)
        self.network.offset.copy_(best_constant(fit.task, torch.tensor(fit.training.labels)))
        if parent is not None:
            self.network.inherit(parent, fit.outputs, self.settings.frozen_layers)
        self.network.place(device)
        if faces := self.network.calibration_faces:
            with torch.no_grad():
                self.network.calibrate(gather(inputs, fit.training.some(faces).rows, device))
        self.synchronised: nn.Module = self.network
        if grouped:
            self.synchronised = DistributedDataParallel(
                self.network, find_unused_parameters=self.network.has_idle_weights
            )
        self.optimizer = _optimizer(self.network, self.settings)

    def train_epoch(self, epoch: int) -> float:
        """Train once over the faces and return the mean loss. Epochs count from 0."""
        examples, settings = self.fit.training, self.settings
        # Seeding each epoch afresh means that a checkpoint needs no random state.
        seeds = np.random.SeedSequence([self.fit.seed, epoch]).generate_state(1 + self.workers)
        generator = torch.Generator().manual_seed(int(seeds[0]))
        torch.manual_seed(int(seeds[1 + self.rank]))  # dropout
        order = epoch_order(examples, generator)
        rows = examples.rows[order.numpy()]
        labels = torch.tensor(examples.labels)[order].to(self.device)
        draws = torch.rand(len(order), DRAWS_PER_FACE, generator=generator).to(self.device)

        self.network.train()
        total = torch.zeros((), device=self.device)
        starts = range(0, len(order), settings.batch_size)
        for step, start in enumerate(starts):
            stop = min(start + settings.batch_size, len(order))
            # A worker with no face of a short last batch must still join the gradient exchange.
            idle = start + self.rank >= stop
            mine = slice(start, start + 1) if idle else slice(start + self.rank, stop, self.workers)
            batch = gather(self.inputs, rows[mine], self.device)
            batch = augment(batch, draws[mine], settings.augmentation)
            with self._in_precision():
                outputs = self.synchronised(batch)
            loss = face_losses(self.fit.task, outputs, labels[mine]).sum() * (not idle)
            # PyTorch averages the workers' gradients. This gives the mean over the whole batch.
            (loss * self.workers / (stop - start)).backward()
            rate = _learning_rate(settings, (epoch + (step + 0.5) / len(starts)) / settings.epochs)
            for group in self.optimizer.param_groups:
                group["lr"] = group["share"] * rate
            self.optimizer.step()
            self.optimizer.zero_grad()
            total += loss.detach()
        return self._sum_over_workers(total).item() / len(order)

    @torch.no_grad()
    def loss(self, examples: Examples) -> tuple[float, Labels]:
        """Return the weighted mean loss, and the loss on each face."""
        self.network.eval()
        count = len(examples.rows)
        losses = torch.zeros(count, device=self.device)
        # A batch_size that was lowered to save memory must save it here too.
        size = min(EVALUATION_BATCH, 8 * self.settings.batch_size)
        for start in range(0, count, size)[self.rank :: self.workers]:
            batch = slice(start, start + size)
            with self._in_precision():
                outputs = self.network(gather(self.inputs, examples.rows[batch], self.device))
            labels = torch.tensor(examples.labels[batch], device=self.device)
            losses[batch] = face_losses(self.fit.task, outputs, labels)
        each = self._sum_over_workers(losses).cpu().numpy()
        return float(np.average(each.astype(float), weights=examples.weights)), each

    def state(self, best: Arrays) -> Arrays:
        """The arrays of a checkpoint: the weights, the best weights so far, and the optimiser's."""
        arrays = {f"network/{name}": value for name, value in self.network.export().items()}
        arrays |= {f"best/{name}": value for name, value in best.items()}
        for number, moments in self.optimizer.state_dict()["state"].items():
            for name, value in moments.items():
                arrays[f"optimizer/{number}/{name}"] = np.array(value.cpu().numpy(), order="C")
        return arrays

    def restore(self, arrays: Arrays) -> None:
        self.network.restore(_part("network/", arrays))
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        for key, stored in _part("optimizer/", arrays).items():
            number, name = key.split("/")
            weight, value = weights[int(number)], torch.tensor(stored, device=self.device)
            # The fused kernels need each moment in the same memory layout as its weight.
            moment = value if name == "step" else torch.empty_like(weight).copy_(value)
            self.optimizer.state[weight][name] = moment

    def _in_precision(self) -> torch.autocast:
        return torch.autocast("cpu", torch.bfloat16, enabled=self.fit.precision == "bfloat16")

    def _sum_over_workers(self, value: Tensor) -> Tensor:
        if self.workers > 1:
            distributed.all_reduce(value)
        return value


def _optimizer(network: Network, settings: Settings) -> torch.optim.Optimizer:
    by_share: dict[float, list[Tensor]] = {}
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            share = BACKBONE_SHARE if name.startswith("backbone.") else 1
            by_share.setdefault(share, []).append(weight)
    groups = [{"params": weights, "share": share} for share, weights in by_share.items()]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=settings.weight_decay, fused=True)
    return torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)


def _learning_rate(settings: Settings, progress: float) -> float:
    """`progress` through the training runs from 0 to 1."""
    if settings.schedule == "constant":
        return settings.learning_rate
    warm_up = min(1.0, progress / WARM_UP_SHARE)
    return settings.learning_rate * warm_up * (1 + math.cos(math.pi * progress)) / 2


def _part(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
