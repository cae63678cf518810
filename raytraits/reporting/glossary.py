"""Explains the names of a study's models and regimes, before the answer uses them."""

from collections.abc import Iterator

from raytraits.models.base import in_words
from raytraits.reporting.licences import terms_of
from raytraits.results.summary import Results
from raytraits.study.schema import SELECTED

# By the word that a study file uses. Any other kind of model gets its sentence from the methods.
MEANINGS = {
    "encoder": "an encoder, which is a large network trained beforehand on many images, turns each "
    "photo into a list of numbers. A small model learns to predict the ratings from those numbers",
    "finetune": "an encoder, which is a large network trained beforehand on many images, is "
    "trained further to predict the ratings",
    "cnn": "a small convolutional network learns from the pixels of each face",
    "landmarks": "a regression predicts the ratings from lengths and colours measured on each face",
    "ensemble": "a weighted mean of other models' predictions",
}


def glossary(results: Results) -> Iterator[tuple[str, str]]:
    study, shapes = results.study, results.stored.provenance["models"]
    for name, entry in study.models.items():
        meaning = MEANINGS.get(entry.kind_name)
        yield name, meaning or study.kind(name).describe(shapes.get(name, {}), study.folds_by)
    for name, regime in study.regimes.items():
        stages = [
            in_words([f"{one} ({terms_of(study, one)})" for one in stage.datasets])
            for stage in regime.stages
        ]
        if stages:
            yield name, f"the model learns from {', then '.join(stages)}, and then {study.target}"
        else:
            yield name, f"the model learns from the ratings of {study.target} alone"
    if any(map(results.compares_arms, study.tasks)):
        yield "arm", "one way of training, that is, one model with what it learns from"
        if SELECTED in set(results.scores.regime):
            yield (
                SELECTED,
                "in each fold, the arm that did best when validated on its training faces",
            )
