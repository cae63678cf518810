"""Scores the regions, the measures and OMI's attributes, and says how that was done."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from raytraits.data.faces import measures
from raytraits.data.faces.regions import CUTS, REGIONS, Shown, usual_layout
from raytraits.explanation.plan import Plan
from raytraits.explanation.stages import Stages
from raytraits.models.base import in_words
from raytraits.models.explaining import stage_outputs
from raytraits.models.readings import Measures
from raytraits.results.answer import counted, label
from raytraits.results.explanation import (
    MODEL,
    OF_ATTRIBUTES,
    SENSITIVE,
    WHOLE,
    Explanation,
    is_same_trait,
)
from raytraits.statistics.cues import Numbers, Trait, subgroups_of
from raytraits.statistics.folds import Floats


def named_numbers(plan: Plan, stages: Stages) -> dict[str, Numbers]:
    kinds = {
        "measure": Numbers(measures.NAMES, plan.data.store.read(Measures(), plan.photos).values)
    }
    if plan.lender:
        arm, number, source = plan.lender
        _, stage = stages[arm][number]
        inputs = plan.data.read(stage.shape.reads, [plan.data.target.name]).values
        names = [name for name in plan.data.sets[source].labels if name in stage.outputs]
        outputs = stage_outputs(stage, inputs, plan.rows)
        own = [stage.outputs.index(name) for name in names]
        kinds["attribute"] = Numbers([*map(str, names)], outputs[:, own])
    return kinds


def findings(plan: Plan, refits: dict[Shown, Floats], kinds: dict[str, Numbers]) -> Explanation:
    study, cues, totals = plan.stored.study, [], []
    subgroups = subgroups_of(plan.stored.target_faces.loc[plan.images])
    photos = pd.DataFrame({"image": plan.images, "group": plan.groups})
    for at, name in enumerate(study.traits):
        ratings, predicted = plan.ratings[:, at], plan.predictions[..., at]
        gaps = partial(plan.stored.panels.gaps, name, photos[~np.isnan(ratings)])
        trait, whole = Trait(ratings, plan.groups, plan.folds, gaps), refits[REGIONS][..., at]
        regions = trait.regions({shown: own[..., at] for shown, own in refits.items()})
        rows = [*regions, *trait.correlates(kinds, predicted, subgroups)]
        cues += [{"trait": name} | row for row in rows]
        is_regressor = plan.arm.task == "regression"
        scores = {MODEL: trait.score(predicted)} if is_regressor else {}
        scores[WHOLE] = trait.score(whole)
        for kind, numbers in kinds.items():
            # A trait's own likeness in OMI would account for it without explaining anything.
            others = [kind == "measure" or not is_same_trait(one, name) for one in numbers.names]
            # Without masks, all measures together are the whole face over again.
            if any(others) and (plan.masks or kind != "measure"):
                model = predicted if is_regressor else whole
                scores[f"{kind}s"] = trait.together(numbers.values[:, others], model)
        totals += [{"trait": name, "name": what} | row for what, row in scores.items()]
    table, note = pd.DataFrame(cues), study.short_notice
    table["note"] = np.where(table.kind == "attribute", f"{OF_ATTRIBUTES}; {note}", note)
    reaches, landmarks = usual_layout(plan.faces)
    about = {
        "notice": study.notice,
        "arm": asdict(plan.arm),
        "method": " ".join(_method(plan)),
        "masked": plan.masks,
        "subgroups": list(subgroups),
        "sensitive": _sensitive(plan),
        "mask": dict(zip(CUTS, reaches, strict=True)),
        "landmarks": landmarks.round(3).tolist(),
    }
    return Explanation(plan.stored.folder, table, pd.DataFrame(totals).assign(note=note), about)


def _sensitive(plan: Plan) -> list[str]:
    """Return the study's own names for OMI's sensitive attributes."""
    traits = plan.stored.study.datasets[plan.lender[2]].traits if plan.lender else {}
    return [name for name, column in traits.items() if column.casefold() in SENSITIVE]


def _method(plan: Plan) -> Iterator[str]:
    """Say what was refitted, and whatever differed from the study's own training."""
    study, arm = plan.stored.study, plan.arm
    several = len(study.arms) > 1
    subject = f"The arm “{label(study, arm.model, arm.regime)}”" if several else "The model"
    inputs = "each masked version of the photos"
    if not plan.masks:
        inputs = "all measures, on those of each region, and on all but those"
    yield f"{subject} was trained again on {inputs}, in each fold."
    if left_out := len(plan.stored.target_faces) - len(plan.rows):
        yield (
            f"All these findings leave out {counted(left_out, 'photo')} that could not be masked. "
            "A mask needs a face that was found, in a pose that enough of the other photos share."
        )
    if list(plan.refitted) != [arm]:
        names = in_words([f"“{label(study, one.model, one.regime)}”" for one in plan.refitted])
        yield f"It is made of {names}, with each fold's own choice or weights."
    if arm.task == "classification":
        yield "It learnt the ratings in place of their classes, so that it has an R²."
    sentences = []
    for one, own in plan.refitted.items():
        if own.stands_in:
            sentences.append(
                f"Training {one.model} so many times would take too long, so {own.kind.title} on "
                "the same encoder, frozen, stood in for it."
            )
        elif own.as_tuned:
            start = ", and started from its pretrained weights" if study.stages(one) else ""
            tuned = "the settings that had won in each fold" if study.trials else "its settings"
            sentences.append(f"The model {one.model} kept {tuned}{start}.")
        else:
            tuned = ", and not those that had won in each fold" if study.trials > 1 else ""
            sentences.append(f"The model {one.model} used its stated settings{tuned}.")
            if study.stages(one):
                sentences.append(
                    f"The model {one.model} borrowed from no other set here, not even for the "
                    "whole face, since what it borrows was learnt with no region hidden."
                )
        if isinstance(own.shape.reads, Measures):
            sentences.append(
                f"For the model {one.model}, a region is the measures that are taken there, and "
                "the surroundings have none."
            )
    yield from dict.fromkeys(sentences)
    if plan.lender:
        yield (
            f"The attributes were predicted by the model {plan.lender[0].model}, as it was after "
            f"learning from {plan.lender[2]} and before it saw any rating of {study.target}."
        )
