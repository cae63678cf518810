"""A network with its optimiser, on one process or as one member of a data-parallel group."""

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from raytraits.learn.batches import DRAWS_PER_FACE, augment, epoch_order, gather
from raytraits.learn.building import build
from raytraits.learn.fit import Examples, Fit, Inputs, Model
from raytraits.learn.losses import best_constant, face_losses
from raytraits.learn.optimizer import Optimizer

EVALUATION_BATCH = 32


class Learner:
    """Group members draw the same random numbers and split each batch, so they act as one."""

    def __init__(
        self, fit: Fit, inputs: Inputs | Tensor, parent: Model | None, device: torch.device
    ) -> None:
        self.fit, self.settings, self.inputs, self.device = fit, fit.loop_settings, inputs, device
        grouped = distributed.is_initialized()
        self.rank = distributed.get_rank() if grouped else 0
        self.members = distributed.get_world_size() if grouped else 1

        torch.manual_seed(fit.seed)
        self.network = build(fit.shape, inputs, len(fit.outputs), self.settings.dropout)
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
        self.optimizer = Optimizer(self.network, self.settings)

    def train_epoch(self, epoch: int) -> float:
        """Train once over the faces and return the mean loss. Epochs count from 0."""
        examples, settings = self.fit.training, self.settings
        # Seeding each epoch afresh lets a checkpoint do without random state.
        seeds = np.random.SeedSequence([self.fit.seed, epoch]).generate_state(1 + self.members)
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
            # A member with no face of a short last batch must still join the gradient exchange.
            idle = start + self.rank >= stop
            mine = slice(start, start + 1) if idle else slice(start + self.rank, stop, self.members)
            batch = gather(self.inputs, rows[mine], self.device)
            outputs = self.synchronised(augment(batch, draws[mine], settings.augmentation))
            loss = face_losses(self.fit.task, outputs, labels[mine]).sum() * (not idle)
            # DDP averages over members; this makes that the mean over the whole batch.
            (loss * self.members / (stop - start)).backward()
            self.optimizer.step((epoch + (step + 0.5) / len(starts)) / settings.epochs)
            total += loss.detach()
        return self._sum_over_members(total) / len(order)

    @torch.no_grad()
    def loss(self, examples: Examples) -> float:
        self.network.eval()
        count = len(examples.rows)
        weights = np.ones(count, np.float32) if examples.weights is None else examples.weights
        total = torch.zeros((), device=self.device)
        # A batch_size that was lowered to save memory must save it here too.
        size = min(EVALUATION_BATCH, 8 * self.settings.batch_size)
        for start in range(0, count, size)[self.rank :: self.members]:
            batch = slice(start, start + size)
            outputs = self.network(gather(self.inputs, examples.rows[batch], self.device))
            labels = torch.tensor(examples.labels[batch], device=self.device)
            losses = face_losses(self.fit.task, outputs, labels)
            total += losses @ torch.tensor(weights[batch], device=self.device)
        return self._sum_over_members(total) / float(weights.sum())

    def _sum_over_members(self, value: Tensor) -> float:
        if self.members > 1:
            distributed.all_reduce(value)
        return value.item()
