"""Says which data sets each model learned from, and what their terms mean for it."""

import re

from raytraits.models.base import in_words
from raytraits.results.answer import label
from raytraits.study.schema import SELECTED, Study

NON_COMMERCIAL = r"(?i)\bNC\b|non[- ]?commercial|not? (for )?commercial"


def terms_of(study: Study, name: str) -> str:
    dataset = study.datasets[name]
    unstated = "drawn by the program" if dataset.drawn else "terms not stated in the study file"
    return dataset.licence or unstated


def learners(study: Study, name: str) -> list[str]:
    """Return the labels of the arms that learn from a data set."""
    arms = (arm for arm in study.arms if name in study.trained_on(arm))
    return list(dict.fromkeys(label(study, arm.model, arm.regime) for arm in arms))


def binding_terms(study: Study) -> str:
    sentences = [
        "A model is bound by the terms of every data set that it learned from, so a "
        "non-commercial source makes the model non-commercial."
    ]
    for name in (study.target, *study.sources):
        if re.search(NON_COMMERCIAL, terms_of(study, name)):
            bound = "every model of this study"
            if name != study.target:
                bound = f"the models of {in_words(learners(study, name))}, and any built on them"
                bound += (
                    f", which includes {SELECTED} wherever it chose one" if study.trials else ""
                )
            sentences.append(f"The terms of {name} are non-commercial. They bind {bound}.")
    sentences.append(
        "Faces are aligned with dlib's landmark model, whose usual version is not for commercial "
        "use."
    )
    return " ".join(sentences)
