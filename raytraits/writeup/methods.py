"""A methods paragraph, filled in from what really ran."""

from collections.abc import Iterator

from raytraits.results.answer import listing
from raytraits.results.summary import Results
from raytraits.study.space import Range

LOSSES = {
    "regression": "as a regressor (squared Euclidean loss)",
    "classification": "as a classifier (sigmoid cross-entropy, split at the {})",
}
THRESHOLDS = {"median": "training folds' median", "midpoint": "scale's midpoint"}


def methods(results: Results) -> str:
    parts = _data, _network, _regimes, _folds, _search, _statistics
    return " ".join(sentence for part in parts for sentence in part(results))


def _data(results: Results) -> Iterator[str]:
    study, faces = results.study, results.stored.target_faces
    low, high = study.datasets[study.target].scale or (1, 7)
    dropped = results.stored.provenance["datasets"][study.target]["dropped"]
    left_out = f"; {dropped:,} further photos or rows were left out" * bool(dropped)
    drawn = " The faces were drawn by a program, and their ratings planted." * study.drawn
    yield (
        f"We predicted ratings of perceived {listing(study.traits)} for {len(faces):,} photos of "
        f"{results.predictions.group.nunique():,} people ({study.target}{left_out}).{drawn}"
    )
    if (low, high) != (1, 7):
        yield f"Ratings were mapped linearly from {low:g}-{high:g} to 1-7."
    side, unaligned = study.cnn.image_size, faces.reason.str.startswith("no face").sum()
    yield (
        f"Faces were aligned by dlib's 68 landmarks and cropped to {side} x {side} pixels"
        + f"; in {unaligned:,} photos no face was found, and the median frame was used"
        * bool(unaligned)
        + "."
    )


def _network(results: Results) -> Iterator[str]:
    study, cnn = results.study, results.study.cnn
    losses = [LOSSES[task].format(THRESHOLDS[study.threshold]) for task in study.tasks]
    yield (
        f"The network had two {cnn.kernel_size} x {cnn.kernel_size} convolutions of "
        f"{cnn.first_channels} and {cnn.second_channels} channels, each with ReLU and max pooling, "
        f"and {cnn.hidden_units} hidden units. It was trained {listing(losses)}."
    )


def _regimes(results: Results) -> Iterator[str]:
    provenance = results.stored.provenance
    kept = {name: about["kept"] for name, about in provenance["datasets"].items()}
    for name, regime in results.study.regimes.items():
        stages = [
            f"{listing(stage.datasets)}{' together' * (len(stage.datasets) > 1)} "
            f"({sum(map(kept.__getitem__, stage.datasets)):,} photos, {ran['epochs']} epochs"
            + f", keeping epoch {ran['kept_epoch']}" * (ran["kept_epoch"] is not None)
            + f", {ran['status']}" * (ran["status"] != "complete")
            + ")"
            for stage, ran in zip(regime.stages, provenance["pretraining"][name], strict=True)
        ]
        start = (
            f"was pretrained on {', then '.join(stages)}" if stages else "began from random weights"
        )
        yield f"The regime {name} {start}."


def _folds(results: Results) -> Iterator[str]:
    study, seen = results.study, results.stored.provenance["test_photos_of_seen_people"]
    repeated = f", repeated {study.repeats} times" * (study.repeats > 1)
    tested = len(results.stored.target_faces) * study.repeats
    yield (
        f"Scores come from {study.folds}-fold cross-validation{repeated}, "
        + (
            "with no person on both sides of any split."
            if study.folds_by == "person"
            else f"split by photo: {seen:,} of {tested:,} test photos showed a person also in "
            "training, which inflates the scores."
        )
    )


def _search(results: Results) -> Iterator[str]:
    study, trials = results.study, results.trials
    searched = [name for name in study.space if study.trials > 1 and trials[name].nunique() > 1]
    stated: dict[str, list[str]] = {}
    for arm in study.arms:
        own = {k: v for k, v in vars(study.settings(arm)).items() if k not in searched and v}
        stated.setdefault(_settings(own), []).append(f"{arm.regime} {arm.task}")
    each = [words + f" ({listing(arms)})" * (len(stated) > 1) for words, arms in stated.items()]
    if searched:
        space = _settings({name: f"({_range(study.space[name])})" for name in searched})
        yield (
            f"Each arm had its own search in each fold, of {study.trials} trials: the stated "
            f"settings, a random draw{', and then TPE (Optuna)' * (study.trials > 2)}. It covered "
            f"{space}{'; only pretrained layers were frozen' * ('frozen_layers' in searched)}."
        )
    yield f"{'Fixed were' if searched else 'Settings were not tuned:'} {'; '.join(each)}."
    if len(trials) and study.trials == 1:
        yield f"The epochs were chosen on {study.validation_share:.0%} of the training data."
    elif len(trials):
        yield from _trials(results)
    if results.failures:
        yield f"These arms failed and have no scores: {listing(list(results.failures))}."


def _trials(results: Results) -> Iterator[str]:
    study, trials = results.study, results.trials
    ends = [f"{count:,} {status}" for status, count in trials.status.value_counts().items()]
    yield (
        f"Trials were judged on {study.validation_share:.0%} of the training data, held out by "
        f"{study.folds_by} ({listing(ends)})."
    )
    if (trials.status == "pruned").any():
        yield "A trial was pruned if it trailed the median of earlier ones after 40% of its epochs."
    if trials.winner.any():
        yield (
            "The best trial that also trained stably on all training data, up to its best epoch, "
            "then met the test fold once."
        )


def _settings(values: dict[str, object]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in values.items())


def _statistics(results: Results) -> Iterator[str]:
    provenance = results.stored.provenance
    yield "Intervals are 95% percentile intervals from 1,000 resamples of people."
    compared = (
        "Differences in scores were tested by Nadeau and Bengio's corrected resampled t-test, with "
        "the folds' variance bounded below by that of sampling people, and Holm's correction."
    )
    yield from [compared] * (len(results.comparisons) > 0)
    if "ceiling" in set(results.scores.metric):
        yield "The ceiling is the reliability of the mean ratings, estimated from single ratings."
    versions = [
        f"{name} {provenance['versions'][name]}"
        for name in ("raytraits", "torch", "ray", "optuna", "dlib")
    ]
    device = "GPUs" if provenance["device"] == "cuda" else "CPUs"
    yield f"Training ran on {device} with {listing(versions)}, and seed {results.study.seed}."


def _range(span: Range) -> str:
    return ", ".join(map(str, span.choices)) if span.choices else f"{span.low:g} to {span.high:g}"
