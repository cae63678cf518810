"""Cuts the folds, and gives each cell its faces. A cell holds no rating of its test faces."""

from dataclasses import dataclass

import numpy as np

from raytraits.errors import RaytraitsError
from raytraits.models.fit import Examples, Rows
from raytraits.models.settings import MOST_TRIAL_FACES, SCALE
from raytraits.statistics.folds import ROUNDING, Floats, Fold, FoldId, Groups, hold_out, outer_folds
from raytraits.study.schema import Arm, Study

FEWEST_ON_CURVE, MOST_OF_CURVE = 10, 0.8  # its sizes double, up to this share of the people


@dataclass(frozen=True)
class Cell:
    """One arm in one outer fold."""

    arm: Arm
    fold: FoldId
    seed: int
    inner_training: Examples
    inner_validation: Examples
    training: Examples
    test: Rows
    parent: str | None
    leaves_people_out: bool
    fewer: dict[int, Examples]  # for the learning curve: the faces of so many training people
    sample: Examples | None  # what closed-form trials see, if the training faces are too many

    @property
    def judged_by(self) -> Examples:
        """The faces whose losses compare it with other arms."""
        return self.training if self.leaves_people_out else self.inner_validation

    @property
    def tried_on(self) -> Examples:
        """The faces whose losses compare its trials."""
        return self.sample or self.judged_by


def plan_folds(study: Study, groups: Groups, ratings: Floats) -> list[Fold]:
    folds = []
    splits = {
        FoldId(repeat, number): split
        for repeat in range(study.repeats)
        for number, split in enumerate(outer_folds(groups, study.folds, study.seed, repeat))
    }
    for fold, (training, test) in splits.items():
        known = ratings[training]
        for trait, column in zip(study.traits, known.T, strict=True):
            if np.isnan(column).all():
                raise RaytraitsError(f"No training face of {fold} is rated on {trait!r}.")
        if study.threshold == "median":
            thresholds = np.array([_even_split(column[~np.isnan(column)]) for column in known.T])
        else:
            thresholds = np.full(len(study.traits), np.mean(SCALE))
        folds.append(Fold(fold, training, test, thresholds))
        if "classification" in study.tasks:
            _require_two_classes(study, folds[-1], known)
    return folds


def plan_cell(
    study: Study, arm: Arm, fold: Fold, groups: Groups, ratings: Floats, parent: str | None
) -> Cell:
    # Every arm gets the same seed, so that arms differ only in how they are trained.
    seeds = np.random.SeedSequence([study.seed, fold.id.number, fold.id.repeat])
    seed = int(seeds.generate_state(1)[0])
    rows, labels = fold.training, fold.labels(arm.task, ratings[fold.training]).astype(np.float32)

    def examples(part: Rows) -> Examples:
        people = np.unique(groups[rows[part]], return_inverse=True)[1]
        return Examples(rows[part], labels[part], people=people)

    inner, held = map(examples, hold_out(groups[rows], study.validation_share, seed))
    whole, left_out, fewer = examples(np.arange(len(rows))), study.leaves_people_out(arm), {}
    has_curve = arm.task == "regression" and study.folds_by == "person"
    if has_curve and study.kind(arm.model).leaves_people_out:
        people, size = (
            np.random.default_rng(seed).permutation(np.unique(groups[rows])),
            FEWEST_ON_CURVE,
        )
        while size <= MOST_OF_CURVE * len(people):
            some = examples(np.flatnonzero(np.isin(groups[rows], people[:size])))
            if not np.isnan(some.labels).all(0).any():
                fewer[size] = some
            size *= 2
    is_large = left_out and study.trials and len(rows) > MOST_TRIAL_FACES
    sample = examples(_sample(groups[rows], seed)) if is_large else None
    return Cell(arm, fold.id, seed, inner, held, whole, fold.test, parent, left_out, fewer, sample)


def _sample(groups: Groups, seed: int) -> Rows:
    """Draw as many whole people as a trial has room for."""
    people, photos = np.unique(groups, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(people))
    drawn = photos[order].cumsum() <= MOST_TRIAL_FACES
    drawn[:2] = True  # one to leave out, and one to predict them from
    return np.flatnonzero(np.isin(groups, people[order[drawn]]))


def seen_people(fold: Fold, people: Groups) -> int:
    """Count the fold's test photos that show a person who is in its training photos too."""
    return int(np.isin(people[fold.test], people[fold.training]).sum())


def _even_split(ratings: Floats) -> float:
    """Return the median, unless faces tie there. Those then join the smaller class.

    In that case the threshold lies halfway to the next rating, which also suits a regression model.
    """
    median = float(np.median(ratings))
    below, above = ratings[ratings < median - ROUNDING], ratings[ratings > median + ROUNDING]
    tied = len(ratings) - len(below) - len(above)
    if tied < 2 or tied == len(ratings):
        return median
    neighbour = below.max() if len(below) > len(above) else above.min()
    return float(median + neighbour) / 2


def _require_two_classes(study: Study, fold: Fold, known: Floats) -> None:
    shares = np.nanmean(fold.labels("classification", known), axis=0)
    for trait, share, threshold in zip(study.traits, shares, fold.thresholds, strict=True):
        if share in (0, 1):
            alike = study.threshold == "median"  # which splits any ratings that differ
            advice = "They all have the same rating." if alike else "Try threshold: median."
            raise RaytraitsError(
                f"threshold: {study.threshold} ({threshold:g}) puts all training faces of "
                f"{fold.id} in one class of {trait!r}. {advice}"
            )
