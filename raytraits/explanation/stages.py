"""Takes the study's pretraining stages from the cache, or trains them again."""

from collections import defaultdict

from raytraits.errors import RaytraitsError
from raytraits.explanation.plan import Plan
from raytraits.models.fit import Model
from raytraits.models.readings import Reading
from raytraits.runtime.compute import Compute
from raytraits.search.pretraining import plan_stages, pretrain, why_pretraining_failed
from raytraits.store.fits import FitStore, JobFactory
from raytraits.study.schema import Arm

Stages = dict[Arm, list[tuple[str, Model]]]  # each stage's key and model


def sources_read(plan: Plan) -> dict[Reading, set[str]]:
    used: dict[Reading, set[str]] = defaultdict(set)
    for arm in plan.pretrained.arms:
        used[plan.shapes[arm.model].reads].update(plan.pretrained.trained_on(arm)[1:])
    return used


def pretrained_stages(plan: Plan, store: FitStore, compute: Compute) -> Stages:
    arrays = {one: plan.data.read(one, names) for one, names in sources_read(plan).items()}
    workers = min(plan.stored.provenance["pretraining_workers"], compute.hardware.workers)
    digests = {reading: array.digests for reading, array in arrays.items()}
    factory = JobFactory(digests, compute.hardware.device, workers)
    chains = plan_stages(plan.pretrained, plan.shapes, plan.data, arrays, factory)
    distinct = {stage.job.key: stage for chain in chains.values() for stage in chain}
    outcomes = pretrain(list(distinct.values()), arrays, factory, store, compute)
    if failure := why_pretraining_failed(list(distinct.values()), outcomes):
        raise RaytraitsError(f"The study's {failure}")
    return {
        arm: [(stage.job.key, model) for stage in chain if (model := outcomes[stage.job.key].model)]
        for arm, chain in chains.items()
    }
