"""Turns a study's regimes into the distinct pretraining stages behind them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raytraits.engine.inputs import Shapes
from raytraits.engine.jobs import Job, JobFactory
from raytraits.engine.prepare import Prepared
from raytraits.engine.stack import Stack, Stacks
from raytraits.learn.fit import Examples, Fit, Rows
from raytraits.learn.folds import hold_out
from raytraits.learn.settings import Task
from raytraits.learn.shapes import Shape
from raytraits.study.regime import StageSettings
from raytraits.study.schema import Arm, Study


@dataclass(frozen=True)
class PlannedStage:
    name: str
    job: Job


Chains = dict[Arm, list[PlannedStage]]


def plan_stages(
    study: Study, shapes: Shapes, data: Prepared, stacks: Stacks, factory: JobFactory
) -> Chains:
    """Each arm's stages in order. Those of a model that begin alike have the same keys."""
    chains: Chains = {}
    for arm in study.arms:
        chain = chains[arm] = []
        for stage in study.stages(arm):
            parent, shape = chain[-1].job if chain else None, shapes[arm.model]
            idle = study.models[arm.model].idle_settings
            stated = replace(study.pretraining, **stage.pretraining | idle)
            names, stack = sorted(stage.datasets), stacks[shape.reads]
            fit = _stage_fit(study, shape, data, stack, names, stated, parent)
            job = factory.job(fit, parent.key if parent else None, keeps_model=True)
            chain.append(PlannedStage(str(stage), job))
    return chains


def _stage_fit(
    study: Study,
    shape: Shape,
    data: Prepared,
    stack: Stack,
    names: list[str],
    stated: StageSettings,
    parent: Job | None,
) -> Fit:
    sets = [data.sets[name] for name in names]
    # Ratings are learnt as ratings whatever the arm's task, so both tasks share each stage.
    task: Task = "regression" if sets[0].dataset.traits else "classification"
    inherited = parent.fit.outputs if parent and parent.fit.task == task else ()
    labels = pd.concat([faces.kept_labels for faces in sets])
    outputs = tuple(sorted({*inherited, *labels.columns}))
    values = labels.reindex(columns=list(outputs)).to_numpy(np.float32)
    rows = np.concatenate([faces.kept.row for faces in sets])
    source = np.repeat(np.arange(len(sets)), [len(faces.kept) for faces in sets])
    balanced = stated.sampling == "balanced" and len(sets) > 1

    def examples(positions: Rows) -> Examples:
        sizes = np.bincount(source[positions])[source[positions]]
        weights = (1 / sizes).astype(np.float32) if balanced else None
        return Examples(stack.locate(rows[positions]), values[positions], weights)

    settings, groups = stated.settings, data.source_groups[rows]
    if settings.patience is None or len(set(groups)) < 2:
        return Fit(shape, task, outputs, settings, study.seed, examples(np.arange(len(rows))))
    training, validation = map(examples, hold_out(groups, study.validation_share, study.seed))
    return Fit(shape, task, outputs, settings, study.seed, training, validation)
