"""Brings what earlier releases stored up to date when it is opened. Their files stay as they are.

Nothing else needs to know about earlier formats, apart from the stored models and MLflow's records.
Format 1 was written by release 0.1 and, with more keys and tables, by release 0.3.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from raytraits.data.ratings.labels import NO_PHOTO
from raytraits.data.units import Scales, Units
from raytraits.statistics.raters import describe_raters
from raytraits.study.schema import Study
from raytraits.study.space import Range

if TYPE_CHECKING:
    from raytraits.results.stored import Stored

# What release 0.1 did without recording it
UNRECORDED: dict[str, Any] = {
    "pruning": {"grace": 0.4, "margin": 0},
    "left_people_out": [],
    "trial_faces": 0,
    "precision": {},
}
OLD_EXPLANATION = (
    " These findings are from an earlier release, which gave a frontal mask even to photos with no "
    "face found, and whose intervals for a low R² were too narrow. Run raytraits explain again."
)


def migrated(stored: "Stored") -> "Stored":
    if stored.provenance["format_version"] > 1:
        return stored
    raters, study = stored.raters, stored.study
    if raters.empty:
        found = describe_raters(study.traits, stored.target_faces, {})
        raters = found.table.assign(note=study.short_notice)
    study = _with_whole_spaces(study, stored.trials)
    return replace(stored, study=study, provenance=_provenance(stored), raters=raters)


def migrated_explanation(content: dict[str, Any]) -> dict[str, Any]:
    if content["format_version"] > 1:
        return content
    # This was the difference of two separate scores, which is not what a model adds.
    scores = {name.replace("added", "difference"): own for name, own in content["scores"].items()}
    about = content["about"] | {"method": content["about"]["method"] + OLD_EXPLANATION}
    return content | {"about": about, "scores": scores}


def _provenance(stored: "Stored") -> dict[str, Any]:
    old, faces = UNRECORDED | stored.provenance, stored.faces
    is_first_release = "pruning" not in stored.provenance
    models = {name: {"version": 1} | shape for name, shape in old["models"].items()}
    precision = dict.fromkeys(models, "float32") | old["precision"]
    for name, shape in models.items():
        if shape.get("reads"):  # an embedding, whose precision stood beside that of its head
            shape["reads"] = {"precision": "float32"} | shape["reads"]
            precision[name] = shape["reads"]["precision"]
    photos = faces.dataset[faces.reason != NO_PHOTO].value_counts()
    datasets = {
        name: about | {"dropped": int(photos[name]) - about["kept"], "rows": _rows(about)}
        for name, about in old["datasets"].items()
    }
    return old | {
        "format_version": 2,
        "pruning": old["pruning"] | {"against": "median" if is_first_release else "best"},
        "arms_chosen_by": "inner_loss" if is_first_release else "arm_loss",
        "scales": Scales(dict.fromkeys(stored.study.traits, Units())).dump(),
        "models": models,
        "precision": precision,
        "datasets": datasets,
    }


def _rows(dataset: dict[str, Any]) -> list[dict[str, Any]]:
    """Leave out the examples, which quoted the table's cells."""
    kept = ("table", "reason", "rows")
    return [{key: one[key] for key in kept} | {"first": ""} for one in dataset.get("rows", [])]


def _with_whole_spaces(study: Study, trials: pd.DataFrame) -> Study:
    """Release 0.3 stored the last arm's search space, without what a borrowing arm holds fixed."""
    models = dict(study.models)
    for name, entry in study.models.items():
        arms = [arm for arm in study.trained_arms if arm.model == name]
        if not (entry.kind.leaves_people_out and study.stages(arms[-1])):
            continue
        usual = {key: Range.model_validate(own) for key, own in entry.kind.default_space.items()}
        space, held = study.space_of(name), entry.kind.stage_settings
        lost = {key: span for key, span in usual.items() if key in held}
        if space | lost != usual:  # it was the user's own, of which the trials show the rest
            tried = {key: trials[key][trials.model == name].dropna().astype(int) for key in held}
            ends = {key: (int(own.min()), int(own.max())) for key, own in tried.items() if len(own)}
            lost = {
                key: Range(low=low, high=high) for key, (low, high) in ends.items() if low < high
            }
        whole = {key: span for key in usual if (span := (space | lost).get(key))}
        models[name] = entry.model_copy(update={"space": whole})
    return study.model_copy(update={"models": models})
