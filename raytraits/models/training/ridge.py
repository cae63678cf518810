"""Fits ridge and kernel heads in closed form, and lets them borrow from a stage.

A stage is a head like any other, which has been fitted to a source. What it predicts for the next
set's faces joins their own features. Since all of that is linear in the same features, the result
is again one set of weights, and a stored model needs neither the source nor any face.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from cachetools import LRUCache, cached
from scipy.special import expit, logit

from raytraits.files import digest
from raytraits.models.fit import Arrays, Fit, Inputs, Labels, Model, Outcome, Rows, face_losses
from raytraits.models.settings import SCALE, KernelSettings, LayerSettings, RidgeSettings, Task
from raytraits.models.training import features, gaussian_process
from raytraits.models.training.features import Features, mean_of, scale_of
from raytraits.models.training.gaussian_process import INTERCEPT, Floats, Problem

# A larger source is fitted in parts, whose weights are averaged (Zhang, Duchi & Wainwright 2015).
FACES_PER_PART = 4000
# A stage that learnt nothing predicts next to no variance, which must not be scaled up to 1.
LEAST_VARIANCE = 0.05
SHARED_BYTES = 700_000_000  # of features and kernels, which the trials of a fold share


def fit_head(fit: Fit, inputs: Inputs, parent: Model | None) -> Outcome:
    head = _Head(fit, inputs, parent)
    slope, offset = np.ones_like(head.centre), head.centre
    if fit.task == "classification":
        left_out, apart = head.leave_people_out(), head.people if fit.leaves_people_out else None
        slope, offset = _to_logits(left_out, head.labels, apart)
    elif fit.leaves_people_out:
        left_out = head.leave_people_out()
    if fit.leaves_people_out:
        predictions = _as_predictions(fit.task, left_out * slope + offset)
        loss = float(face_losses(fit.task, predictions, fit.training.labels).mean())
        return Outcome("complete", validation_loss=(loss,), predictions=predictions)
    weights = head.weights(slope, offset)
    return Outcome("complete", model=Model(fit.shape, fit.task, fit.outputs, weights))


def fit_stage(fit: Fit, inputs: Inputs, parent: Model | None) -> Outcome:
    """Learn each label in its own set's standard deviations, and keep `parent`'s other outputs."""
    whole, scale = fit.training, None
    assert whole.people is not None and whole.sets is not None
    labels = np.empty_like(whole.labels)
    for own in (whole.sets == number for number in np.unique(whole.sets)):
        centred = whole.labels[own] - (mean := mean_of(whole.labels[own]))
        labels[own] = centred * scale_of(centred, mean)
    rated = (~np.isnan(labels)).sum(0)
    part_of = whole.people % math.ceil(len(labels) / FACES_PER_PART)
    sums: Arrays = {}
    for part in np.unique(part_of):
        faces = replace(whole, labels=labels).at(np.flatnonzero(part_of == part))
        head = _Head(replace(fit, training=faces), inputs, parent, scale)
        share = (~np.isnan(faces.labels)).sum(0) / rated.clip(1)
        weights = head.weights(share, np.zeros_like(share))
        sums = weights | {name: sums[name] + weights[name] for name in _learnt(sums)}
        scale = weights["scale"]

    names = [name for name, count in zip(fit.outputs, rated, strict=True) if count]
    kept = [name not in names for name in parent.outputs] if parent else []
    for name in _learnt(sums):
        earlier = [parent.weights[name][..., kept]] if parent else []
        sums[name] = np.ascontiguousarray(np.hstack([sums[name][..., rated > 0], *earlier]))
    names += [name for name in (parent.outputs if parent else ()) if name not in names]
    return Outcome("complete", model=Model(fit.shape, "regression", tuple(names), sums))


def predict(model: Model, inputs: Inputs, rows: Rows) -> Labels:
    return _as_predictions(model.task, features.outputs(model.weights, inputs, rows))


def merge(models: list[Model]) -> list[tuple[Model, float]]:
    """Average the folds' heads. Those that read other layers stay apart."""
    alike = defaultdict(list)
    for model in models:
        alike[model.weights["layers"].item()].append(model.weights)
    merged = []
    for heads in alike.values():
        weights = {name: np.mean([one[name] for one in heads], 0) for name in heads[0]}
        weights["layers"] = heads[0]["layers"]
        merged.append((replace(models[0], weights=weights), len(heads) / len(models)))
    return merged


def _learnt(weights: Arrays) -> list[str]:
    return [name for name in ("weights", "directions", "products", "offset") if name in weights]


@dataclass(frozen=True)
class _Design:
    """The training faces' features, which involve no rating."""

    mean: Features
    scale: Features
    blocks: dict[str, Features]  # by the name of their weights
    kernels: dict[str, Features]  # empty if the features are fewer than the faces

    @property
    def nbytes(self) -> int:
        return sum(one.nbytes for one in (*self.blocks.values(), *self.kernels.values()))


@cached(LRUCache(SHARED_BYTES, lambda one: one.nbytes), digest, condition=threading.Condition())
def _design(
    raw: Features, sets: Rows | None, scale: Features | None, kernel: bool, hashed: bool
) -> _Design:
    centred = raw - (mean := mean_of(raw))
    # Each lab's camera and backdrop shift all its faces alike.
    for own in () if sets is None else (sets == number for number in np.unique(sets)):
        centred[own] -= mean_of(centred[own])
    scale = scale_of(centred, mean) if scale is None else scale
    blocks = {"weights": features.standardised(centred, scale)}
    few = not kernel and raw.shape[1] < len(raw)
    kernels = {} if few else {"weights": blocks["weights"] @ blocks["weights"].T}
    if kernel:
        lengths = np.sqrt(kernels["weights"].diagonal()).clip(1e-12)
        kernels["directions"] = kernels["weights"] / lengths / lengths[:, None]
        kernels["products"] = kernels["directions"] ** 2
    if kernel and hashed:
        blocks["directions"] = features.of_length_one(blocks["weights"])
        blocks["products"] = products = features.hashed_products(blocks["directions"])
        kernels["products"] = products @ products.T
    return _Design(mean, scale, blocks, kernels)


class _Head:
    def __init__(
        self, fit: Fit, inputs: Inputs, parent: Model | None, scale: Features | None = None
    ) -> None:
        settings, self._faces, self._parent = fit.settings, fit.training, parent
        assert isinstance(settings, RidgeSettings)
        self._factor = settings.penalty_factor
        self._layers = 1 + settings.top_layers if isinstance(settings, LayerSettings) else 0
        raw = features.chosen(inputs, self._faces.rows, self._layers)
        kernel = isinstance(settings, KernelSettings)
        # A large source knows an embedding's spread better. But a measure such as a colour may
        # hardly vary in the source, and would then swamp all others.
        scale = parent.weights["scale"] if parent and kernel else scale
        # Only weights need the products themselves, and a trial makes none of its own.
        hashed = bool(parent) or not fit.leaves_people_out
        self._design = _design(raw, self._faces.sets, scale, kernel, hashed)
        values = self._design.blocks["weights"]
        self._variances = {"weights": len(raw) / (np.square(values).sum(dtype=float) or 1)}
        if isinstance(settings, KernelSettings):
            # How far a face is from the mean varies between labs, so a stage does not rely on it.
            is_stage = self._faces.sets is not None
            self._variances |= {"weights": 0, "directions": 1} if is_stage else {"directions": 0}
            self._variances["products"] = settings.gamma
        self.labels = self._faces.labels.astype(float)
        self.centre = mean_of(self.labels)
        self.people = np.arange(len(raw)) if self._faces.people is None else self._faces.people

        theirs, borrowed = parent.outputs if parent else (), np.zeros((len(raw), 0))
        if parent:
            blocks = self._design.blocks.items()
            borrowed = np.sum([block @ parent.weights[name] for name, block in blocks], 0, float)
        self._borrowed_mean = borrowed.mean(0)
        self._borrowed = borrowed - self._borrowed_mean
        variances = self._borrowed.var(0) + LEAST_VARIANCE
        # These turn the stage's predictions into `Problem.attributes` and `Problem.same_trait`.
        self._to_attributes = 1 / math.sqrt(variances.sum() or 1)
        same = np.array([[one == trait for trait in fit.outputs] for one in theirs], float)
        same = same.reshape(len(theirs), len(fit.outputs))
        self._to_same = same / np.sqrt(variances)[:, None]

    def leave_people_out(self) -> Floats:
        """Return each face's prediction from the other people, less the mean label."""
        found = np.zeros_like(self.labels)
        for faces, traits, problem in self._problems():
            found[np.ix_(faces, traits)] = gaussian_process.leave_people_out(problem)
        return found

    def weights(self, slope: Floats, offset: Floats) -> Arrays:
        """Return the model whose output is `offset` plus `slope` times the centred prediction."""
        duals, borrowed = np.zeros_like(self.labels), np.zeros_like(self._to_same)
        for faces, traits, problem in self._problems():
            solution = gaussian_process.solve(problem)
            duals[np.ix_(faces, traits)] = solution.duals
            borrowed[:, traits] = solution.attributes * self._to_attributes
            borrowed[:, traits] += solution.same_trait * self._to_same[:, traits]
        duals, borrowed, design = duals * slope, borrowed * slope, self._design
        weights = {"layers": np.array([self._layers]), "mean": design.mean, "scale": design.scale}
        weights["offset"] = offset + INTERCEPT * duals.sum(0) - self._borrowed_mean @ borrowed
        for name, block in design.blocks.items():
            own = block.T @ (self._variances[name] * duals).astype(np.float32)
            theirs = self._parent.weights[name] @ borrowed if self._parent else 0
            weights[name] = (own + theirs).astype(np.float32)
        return weights

    def _problems(self) -> Iterator[tuple[Rows, Rows, Problem]]:
        """Traits that the same faces are rated on share one problem."""
        known, design, variances = ~np.isnan(self.labels), self._design, self._variances
        for rated in {one.tobytes(): one for one in known.T if one.any()}.values():
            faces, traits = np.flatnonzero(rated), np.flatnonzero((rated == known.T).all(1))
            if design.kernels:
                own = np.zeros((len(faces), len(faces)))
                for name, kernel in design.kernels.items():
                    own += variances[name] * kernel[np.ix_(faces, faces)]
            else:
                own = design.blocks["weights"][faces].astype(float) * variances["weights"] ** 0.5
                own = own if own.shape[1] < len(own) else own @ own.T
            targets, borrowed = (self.labels - self.centre)[faces][:, traits], self._borrowed[faces]
            attributes, same = borrowed * self._to_attributes, borrowed @ self._to_same[:, traits]
            yield (
                faces,
                traits,
                Problem(own, self.people[faces], targets, attributes, same, self._factor),
            )


def _as_predictions(task: Task, outputs: Floats) -> Labels:
    return (outputs.clip(*SCALE) if task == "regression" else expit(outputs)).astype(np.float32)


def _to_logits(scores: Floats, classes: Floats, people: Rows | None) -> tuple[Floats, Floats]:
    """The slope and offset of a linear discriminant on the scores of people who were left out.

    With `people`, each face gets its own, from the other people alone.
    """

    def total(values: Floats) -> Floats:
        if people is None:
            return np.asarray(values.sum(0))
        np.add.at(own := np.zeros_like(values), people, values)
        return np.asarray(values.sum(0) - own[people])

    counts, sums, squares = (
        np.array([total((classes == c) * scores**power) for c in (0, 1)]) for power in (0, 1, 2)
    )
    lower, upper = means = sums / counts.clip(1)
    faces = counts.sum(0).clip(1)
    variance = (squares - sums * means).sum(0) / faces
    # Where there is nothing to learn, leaving a face out pushes its score the wrong way.
    slope = ((upper - lower) / variance.clip(1e-3)).clip(0) * counts.all(0)
    return slope, logit((counts[1] / faces).clip(0.01, 0.99)) - slope * (lower + upper) / 2
