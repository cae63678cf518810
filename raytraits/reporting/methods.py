"""Writes the methods from the record of what ran."""

from collections.abc import Iterator

import pandas as pd

from raytraits.data.ratings.choices import SPLITS
from raytraits.data.ratings.responses import MARKED
from raytraits.data.text import loose_id
from raytraits.data.units import Units
from raytraits.models.base import in_words
from raytraits.models.settings import OVER_ALL_PEOPLE, OVER_TRIAL_0
from raytraits.reporting.cue_section import explanation_methods
from raytraits.reporting.rater_section import for_methods
from raytraits.reporting.references import encoders_in
from raytraits.results.answer import counted, label
from raytraits.results.summary import Results
from raytraits.statistics.intervals import RESAMPLES
from raytraits.study.schema import SELECTED, Study
from raytraits.study.space import Range

THRESHOLDS = {"median": "training folds' median", "midpoint": "scale's midpoint"}
PACKAGES = {
    "raytraits": "raytraits",
    "python": "Python",
    "torch": "PyTorch",
    "transformers": "Transformers",
    "ray": "Ray",
    "optuna": "Optuna",
    "dlib": "dlib",
}
WITHIN_FOLDS = {
    "regression": ["correlations", "spread"],
    "classification": ["balanced accuracy", "AUC"],
}


def methods(results: Results) -> str:
    """Return paragraphs on the data, the raters, the models, the validation and the statistics."""
    paragraphs = [(_data,), (for_methods,), (_models, _regimes), (_folds, _search), (_statistics,)]
    paragraphs.append((explanation_methods,))
    texts = (" ".join(one for part in parts for one in part(results)) for parts in paragraphs)
    return "\n\n".join(" ".join(text.split()) for text in texts if text)


def _data(results: Results) -> Iterator[str]:
    study, faces = results.study, results.stored.target_faces
    dropped = results.stored.provenance["datasets"][study.target]["dropped"]
    people = faces.person.map(loose_id).nunique()
    yield (
        f"We predicted ratings of perceived {in_words(study.traits)} for {len(faces):,} photos of "
        f"{people:,} people (data set {_credited(study, study.target)})."
    )
    if dropped:
        what = "photo was" if dropped == 1 else f"{dropped:,} photos were"
        yield f"A further {what} left out as unsuitable or unrated."
    if study.drawn:
        yield "The faces were drawn by a program, and their ratings were simulated."
    if (groups := results.predictions.group.nunique()) < people:
        yield f"People who shared a copy of a photo were treated as one, which left {groups:,}."
    yield from _ratings(results)
    yield (
        "Faces were aligned and cropped using the 68 landmarks of dlib (Kazemi & Sullivan, 2014; "
        "King, 2009)."
    )
    if unaligned := faces.reason.str.startswith("no face").sum():
        yield f"No face was found in {counted(unaligned, 'photo')}, so the median frame was used."


def _ratings(results: Results) -> Iterator[str]:
    study, scales = results.study, results.stored.scales
    dataset, by_scale = study.datasets[study.target], dict[str, list[str]]()
    for trait in study.traits:
        words = "had no fixed scale"
        if scale := dataset.scale_of(trait):
            words = f"were on a scale from {scale[0]:g} to {scale[1]:g}"
            words += "" if scales[trait] == Units(*scale) else ", and were mapped linearly to 1-7"
        by_scale.setdefault(words, []).append(trait)
    if dataset.shown:
        yield (
            f"Raters chose {'the best and the worst' if dataset.worst else 'one'} among "
            f"{len(dataset.shown)} photos at a time. Each chosen photo counted as a comparison "
            "with each other one. We turned these into a score per photo, in log odds, with the "
            "model of Bradley and Terry (1952) and a standard normal prior. Its reliability "
            f"was the correlation between halves of the data, averaged over {SPLITS} random splits "
            "and stepped up by the Spearman-Brown formula."
        )
    for words, traits in () if dataset.shown else by_scale.items():
        yield f"Ratings{f' of {in_words(traits)}' if len(by_scale) > 1 else ''} {words}."
    counts = {
        (one["table"], one["reason"].removeprefix(MARKED)): one["rows"]
        for one in results.stored.provenance["datasets"][study.target]["rows"]
        if one["reason"].startswith(MARKED)
    }
    kinds = pd.Series(counts, dtype=int).groupby(lambda key: key[1], sort=False).sum()
    if marked := in_words(
        [f"{counted(rows, 'row')} as {kind}" for kind, rows in kinds.items()] or [""]
    ):
        yield f"The survey tool had marked {marked}, and we left these out of the ratings."


def _credited(study: Study, name: str) -> str:
    return "; ".join(filter(None, [name, study.datasets[name].licence]))


def _models(results: Results) -> Iterator[str]:
    study, shapes = results.study, results.stored.provenance["models"]
    kinds = {name: study.kind(name) for name in study.models}
    described = [
        f"The model {name} was {kind.describe(shapes.get(name, {}), study.folds_by)}."
        for name, kind in kinds.items()
    ]
    yield from described
    yield from (f"The encoder is a version of {one}." for one in encoders_in(" ".join(described)))
    if "classification" in study.tasks:
        upper = results.predictions.rating[results.predictions.task == "classification"].mean()
        yield (
            f"For classification, ratings were split at the {THRESHOLDS[study.threshold]}. Tied "
            f"ratings stayed in one class, and {upper:.0%} of all were in the upper class."
        )
    yield from filter(None, {kind.describe_training(study.tasks): 0 for kind in kinds.values()})


def _regimes(results: Results) -> Iterator[str]:
    study, provenance = results.study, results.stored.provenance
    pretrained, others = False, []
    for model, name in dict.fromkeys((arm.model, arm.regime) for arm in study.trained_arms):
        stages = []
        runs = provenance["pretraining"][model][name]
        for stage, ran in zip(study.regimes[name].stages, runs, strict=True):
            photos = sum(provenance["datasets"][one]["kept"] for one in stage.datasets)
            facts = f"{photos:,} photos"
            if ran["epochs"]:  # a stage that is solved in one step has none
                facts += f", {counted(ran['epochs'], 'epoch')}"
                facts += f", keeping epoch {ran['kept_epoch']}" if ran["kept_epoch"] else ""
            facts += "" if ran["status"] == "complete" else f", {ran['status']}"
            together = " together" if len(stage.datasets) > 1 else ""
            stages.append(f"{in_words(stage.datasets)}{together} ({facts})")
        if stages:
            pretrained = True
            yield f"The arm {label(study, model, name)} was pretrained on {', then '.join(stages)}."
        else:
            others.append(label(study, model, name))
    if pretrained and others:
        arms = f"arm {others[0]} was" if len(others) == 1 else f"arms {in_words(others)} were"
        yield f"The {arms} not pretrained on another data set of this study."
    staged = [study.kind(arm.model) for arm in study.trained_arms if study.stages(arm)]
    yield from filter(None, dict.fromkeys(kind.describe_stages for kind in staged))
    for name in study.sources:
        if licence := study.datasets[name].licence:
            yield f"The data set {name} was used under its terms ({licence})."


def _folds(results: Results) -> Iterator[str]:
    study, seen = results.study, results.stored.provenance["test_photos_of_seen_people"]
    repeated = f", repeated {study.repeats} times" if study.repeats > 1 else ""
    split = "with no person on both sides of any split"
    if study.folds_by == "photo":
        split = (
            f"split by photo: {seen:,} of {len(results.stored.target_faces) * study.repeats:,} "
            "test photos showed a person who was also in training, which inflates the scores"
        )
    yield f"Scores come from {study.folds}-fold cross-validation{repeated}, {split}."


def _search(results: Results) -> Iterator[str]:
    study, trials = results.study, results.trained_trials
    if study.trials > 1:
        tpe = ", and the rest were suggested by Optuna's TPE sampler (Akiba et al., 2019)"
        rest = tpe if study.trials > 2 else ""
        yield (
            f"Each trained arm had its own search of {study.trials} trials in each fold. The first "
            f"trial used the study's own settings, the second was drawn at random{rest}."
        )
    for model in dict.fromkeys(arm.model for arm in study.trained_arms):
        yield from _settings_of(results, model)
    if len(trials):
        yield from _validation(results)
    if len(trials) and study.trials > 1:
        yield from _trials(results)
    if SELECTED in set(results.scores.regime) and results.compares_arms(results.main_task):
        yield "In each fold, the arm with the lowest validation loss was selected."
        if results.stored.provenance["arms_chosen_by"] == "arm_loss":
            yield "For this, each person was predicted by the trial that did best on the others."
            if len(set(map(study.leaves_people_out, study.arms))) > 1:
                yield (
                    "However, a network replaced the best closed-form arm only if it led by "
                    f"{OVER_ALL_PEOPLE} standard error on the validation data."
                )
    if results.failures:
        yield f"These arms failed and have no scores: {in_words(list(results.failures))}."


def _settings_of(results: Results, model: str) -> Iterator[str]:
    """Say what each arm's trials varied and what they did not. Arms that agree share a sentence."""
    study, trials = results.study, results.trials[results.trials.model == model]
    arms, described = [arm for arm in study.trained_arms if arm.model == model], {}
    for arm in arms:
        own = trials[(trials.task == arm.task) & (trials.regime == arm.regime)]
        space = {
            name: span for name, span in study.searched(arm).items() if own[name].nunique() > 1
        }
        fixed = {k: v for k, v in vars(study.settings(arm)).items() if k not in space and v}
        ranges = _settings({name: f"({_range(span)})" for name, span in space.items()})
        words = f"the search covered {ranges}." if space else "no setting was tuned."
        words += f" These settings were fixed: {_settings(fixed)}." if fixed else ""
        described[f"{arm.regime} {arm.task}" if len(study.tasks) > 1 else arm.regime] = words
    for words in dict.fromkeys(described.values()):
        names = [name for name, own in described.items() if own == words]
        yield f"For {model}{'' if len(names) == len(arms) else f' ({in_words(names)})'}, {words}"


def _validation(results: Results) -> Iterator[str]:
    study, left_out = results.study, results.stored.provenance["left_people_out"]
    ways: dict[str, list[str]] = {}
    for model in dict.fromkeys(arm.model for arm in study.trained_arms):
        way = f"on {study.validation_share:.0%} of the training data, held out by {study.folds_by}"
        if model in left_out:
            way = f"by leaving out each training {study.folds_by} in turn"
            if faces := results.stored.provenance["trial_faces"]:
                way += f", among up to {faces:,} photos drawn at random, and the winner among all"
        ways.setdefault(way, []).append(model)
    for way, models in ways.items():
        yield f"Trials{f' of {in_words(models)}' if len(ways) > 1 else ''} were validated {way}."
    if left_out and study.trials > 1:
        yield (
            f"For {in_words(left_out)}, a later trial replaced the first only if its loss was "
            f"lower by {OVER_TRIAL_0} standard errors."
        )


def _trials(results: Results) -> Iterator[str]:
    trials = results.trained_trials
    ends = [
        f"{count:,} ended as {status}" for status, count in trials.status.value_counts().items()
    ]
    if (trials.status != "complete").any():
        yield f"Of the trials, {in_words(ends)}."
    if (trials.status == "pruned").any():
        yield _pruning(**results.stored.provenance["pruning"])
    if trials.winner.any():
        stopped = ", up to its best epoch," if trials.best_epoch.notna().any() else ""
        yield (
            f"The best trial was trained again on all training data{stopped} and was then "
            "evaluated once on the test fold."
        )
        if stopped:
            yield "If that fit diverged, the next best took its place."


def _settings(values: dict[str, object]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in values.items())


def _statistics(results: Results) -> Iterator[str]:
    provenance = results.stored.provenance
    names = [name for task in results.study.tasks for name in WITHIN_FOLDS[task]]
    yield f"For {in_words(names)}, only faces of different people in the same fold were compared."
    yield (
        f"The 95% intervals come from {RESAMPLES:,} resamples of people, for R² on the scale of "
        "log(1 - R²). They were widened by up to √2, most for weak models and small samples, "
        "because each fold's test faces trained the other folds' models."
    )
    if len(results.comparisons):
        yield (
            "Differences were tested by Nadeau and Bengio's (2003) corrected resampled t-test with "
            "Holm's (1979) correction, taking the folds' variance to be at least that due to "
            "sampling people."
        )
    if len(results.beyond_subgroups):
        yield (
            "For comparison, the ratings were also predicted on the same folds from "
            f"{' or '.join(results.beyond_subgroups.subgroup.unique())} alone, by ridge "
            "regression, and together with the model's out-of-fold predictions, which got one "
            "weight between 0 and 1. What the model adds is the difference between these scores."
        )
    shapes = str(provenance["models"])
    unused = {"transformers": "encoder" not in shapes, "optuna": results.study.trials < 2}
    versions = [
        f"{title} {provenance['versions'][name]}"
        for name, title in PACKAGES.items()
        if name in provenance["versions"] and not unused.get(name)
    ]
    device = "GPUs" if provenance["device"] == "cuda" else "CPUs"
    yield f"Training ran on {device} with {in_words(versions)}, and seed {results.study.seed}."


def _range(span: Range) -> str:
    return ", ".join(map(str, span.choices)) if span.choices else f"{span.low:g} to {span.high:g}"


def _pruning(grace: float, margin: float, against: str) -> str:
    behind = "the median of earlier trials"
    if against == "best":
        behind = f"the best earlier trial, by a margin that shrank from {margin:.0%} to 0"
    return (
        f"After {grace:.0%} of its epochs, a trial was stopped early (pruned) if it "
        f"did worse than {behind}."
    )
