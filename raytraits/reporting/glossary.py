"""Explains the names of a study's models and regimes, before the answer uses them."""

from collections.abc import Iterator

from raytraits.models.base import in_words
from raytraits.reporting.licences import terms_of
from raytraits.results.summary import Results
from raytraits.study.schema import SELECTED


def glossary(results: Results) -> Iterator[tuple[str, str]]:
    study, shapes = results.study, results.stored.provenance["models"]
    for name in study.models:
        kind = study.kind(name)
        yield name, kind.in_plain_words or kind.describe(shapes.get(name, {}), study.folds_by)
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
