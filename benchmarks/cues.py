"""How often does `explain` find a cue in ratings that are pure noise?

It takes a finished study's photos, folds and arm, and gives them made-up traits. Half of each
trait's variance is shared by a person's photos, and every other trait is skewed.
Example:  python benchmarks/cues.py runs/amfd 400
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from raytraits.explanation.arms import choose
from raytraits.explanation.findings import findings, named_numbers
from raytraits.explanation.plan import plan_explanation
from raytraits.explanation.refits import refit_on_masks
from raytraits.explanation.stages import pretrained_stages
from raytraits.progress import Progress
from raytraits.results.stored import load_stored
from raytraits.results.summary import analyse
from raytraits.runtime.compute import Compute
from raytraits.store.cache import Cache
from raytraits.store.fits import FitStore


def with_noise(plan, count):
    rng, study = np.random.default_rng(0), plan.stored.study
    person = np.unique(plan.groups, return_inverse=True)[1]
    noise = rng.normal(size=(person.max() + 1, count))[person]
    noise = (noise + rng.normal(size=noise.shape)) / 2**0.5
    noise[:, ::2] = np.exp(noise[:, ::2] / 2) - 1
    traits = {f"noise {number}": "" for number in range(count)}
    target = study.datasets[study.target].model_copy(update={"traits": traits})
    study = study.model_copy(update={"datasets": study.datasets | {study.target: target}})
    noisy = replace(plan, stored=replace(plan.stored, study=study))
    # The study's predictions decide no verdict, so any will do.
    predictions = plan.predictions[..., :1].repeat(count, 2)
    vars(noisy).update(ratings=(4 + 0.7 * noise).clip(1, 7), predictions=predictions)
    return noisy


def main(results, count="400"):
    stored = load_stored(results)
    cache, arm = Cache(stored.folder.parent / "cache"), choose(analyse(stored), None)
    with Compute(None, None, Progress()) as compute, TemporaryDirectory() as scratch:
        plan = plan_explanation(stored, stored.study, arm, cache, compute)
        stages = pretrained_stages(plan, FitStore(cache), compute)
        numbers, noisy = named_numbers(plan, stages), with_noise(plan, int(count))
        refits = refit_on_masks(noisy, stages, FitStore(Cache(Path(scratch))), compute)
    cues = findings(noisy, refits, numbers).explanations
    print(f"Of {count} traits, this many have a clear cue:")
    print(cues.groupby(["kind", "trait"]).clear.any().groupby("kind").sum().to_string())
    print("any kind", cues.groupby("trait").clear.any().sum())


if __name__ == "__main__":
    main(*sys.argv[1:])
