"""The order of a study's phases: prepare, pretrain, search, score, store."""

from functools import partial
from itertools import chain

import numpy as np

from raytraits.engine.cache import Cache
from raytraits.engine.cells import Cell, plan_cell, plan_folds, seen_people
from raytraits.engine.compute import Compute
from raytraits.engine.jobs import Context, FitStore
from raytraits.engine.prepare import Prepared, prepare
from raytraits.engine.pretrain import group_size, pretrain
from raytraits.engine.provenance import faces_table, provenance
from raytraits.engine.scheduler import Scheduler
from raytraits.engine.search import search_cell
from raytraits.engine.stages import Stage, plan_stages
from raytraits.files import digest
from raytraits.learn.fit import Fit, Outcome
from raytraits.learn.predict import predict
from raytraits.progress import Progress
from raytraits.results.folder import publish
from raytraits.results.ledger import Ledger
from raytraits.results.records import Verdict
from raytraits.results.summary import Results
from raytraits.results.tracking import Tracker
from raytraits.study.schema import Arm, Study
from raytraits.workspace import Workspace


def run_study(
    name: str,
    study: Study,
    workspace: Workspace,
    cache: Cache,
    compute: Compute,
    progress: Progress,
) -> Results:
    hardware = compute.hardware
    workers = group_size(name, study, hardware, cache)
    hardware.require("workers_per_fit", study.workers_per_fit)
    data = prepare(study, cache, compute, progress)
    ratings = data.target.kept_labels.to_numpy(np.float64)
    folds = plan_folds(study, data.split_groups, ratings)
    ledger = Ledger(study, data.target.kept, data.target_groups, ratings, folds)

    stage_context = Context(data.source_stack.digests, hardware.device, workers)
    fit_context = Context(data.target_stack.digests, hardware.device, study.workers_per_fit)
    chains = plan_stages(study, data, stage_context)
    parents = {regime: stages[-1].job.key if stages else None for regime, stages in chains.items()}
    cells = [
        plan_cell(study, arm, fold, data.split_groups, ratings, parents[arm.regime])
        for fold in folds
        for arm in study.arms
    ]

    with Tracker(name, study, workspace, progress) as tracker:
        for arm in study.arms:
            tracker.start_arm(arm, _arm_key(study, arm, cells, fit_context, data))
        store = FitStore(cache)
        stages = list(chain.from_iterable(chains.values()))
        pretrained = pretrain(stages, data.source_stack, stage_context, store, compute, progress)
        models = {key: outcome.model for key, outcome in pretrained.items() if outcome.model}

        def conclude(cell: Cell, verdict: Verdict) -> None:
            fold, model = folds[cell.fold], verdict.refit.model
            predictions = (
                None if model is None else predict(model, data.target_stack.images, fold.test)
            )
            ledger.add(cell.arm, fold, verdict, predictions)
            tracker.finish_fold(cell.arm, cell.fold, verdict, ledger.fold_scores(cell.arm, fold))

        runnable = []
        for cell in cells:
            if failure := _pretraining_failure(chains[cell.arm.regime], pretrained):
                conclude(cell, Verdict([], None, Outcome("failed", failure)))
            else:
                runnable.append(cell)
        searches = [
            search_cell(study, cell, fit_context, partial(tracker.log_trial, cell.arm, cell.fold))
            for cell in runnable
        ]
        with progress.phase("Tuning", len(runnable) * (study.trials + 1), "fits") as phase:
            scheduler = Scheduler(
                searches, store, phase, lambda at, verdict: conclude(runnable[at], verdict)
            )
            if not scheduler.done:
                compute.start()
                from raytraits.engine.experiment import run_experiment

                run_experiment(scheduler, data.target_stack, models, study.workers_per_fit, compute)

        results = ledger.results(workspace.results(name), faces_table(study, data))
        origin = provenance(study, data, chains, pretrained, stage_context, results.failures)
        origin["test_photos_of_seen_people"] = sum(
            seen_people(f, data.target_groups) for f in folds
        )
        origin["fits_by_place"] = ledger.places()
        if moved := publish(results, study, ledger.models(), origin, workspace):
            progress.say(f"The results differ from the earlier ones, which are now in {moved}")
        for arm in study.arms:
            curves = [(stage.name, pretrained[stage.job.key]) for stage in chains[arm.regime]]
            tracker.finish_arm(arm, results, curves)
    return results


def _pretraining_failure(stages: list[Stage], outcomes: dict[str, Outcome]) -> str | None:
    for stage in stages:
        if (outcome := outcomes[stage.job.key]).model is None:
            return f"pretraining on {stage.name} {outcome.status}: {outcome.reason}"
    return None


def _arm_key(study: Study, arm: Arm, cells: list[Cell], context: Context, data: Prepared) -> str:
    """Covers all that decides an arm's results, and nothing that concerns only other arms."""
    first_trials = [
        context.job(
            Fit(
                study.cnn,
                arm.task,
                study.traits,
                study.settings(arm),
                cell.seed,
                cell.inner_training,
                cell.inner_validation,
            ),
            cell.parent,
            keeps_model=False,
        ).key
        for cell in cells
        if cell.arm == arm
    ]
    search = study.model_dump(mode="json", include={"trials", "space", "pruning", "threshold"})
    return digest(arm, first_trials, search, data.target_groups, data.split_groups)
