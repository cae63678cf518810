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
from raytraits.engine.storing import write_models
from raytraits.files import digest
from raytraits.learn.fit import Fit, Outcome
from raytraits.learn.predict import predict
from raytraits.progress import Progress
from raytraits.results.folder import draft_of, put_in_place, write_stored
from raytraits.results.history import ArmHistory
from raytraits.results.ledger import Ledger
from raytraits.results.records import Verdict
from raytraits.results.stored import Stored, load_stored
from raytraits.results.summary import Results, analyse
from raytraits.results.tracking import Tracker
from raytraits.study.schema import Arm, Study
from raytraits.workspace import Workspace
from raytraits.writeup.reporting import is_written_up, write_up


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
        keys = {arm: _arm_key(study, arm, cells, fit_context, data) for arm in study.arms}
        for arm, key in keys.items():
            tracker.start_arm(arm, key)
        store = FitStore(cache)
        stages = list(chain.from_iterable(chains.values()))
        pretrained = pretrain(stages, data.source_stack, stage_context, store, compute, progress)
        models = {key: outcome.model for key, outcome in pretrained.items() if outcome.model}

        def conclude(cell: Cell, verdict: Verdict) -> None:
            fold, model = next(f for f in folds if f.id == cell.fold), verdict.refit.model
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

        history = {
            arm: ArmHistory(
                keys[arm],
                [(stage.name, pretrained[stage.job.key]) for stage in chains[arm.regime]],
                ledger.verdicts(arm),
            )
            for arm in study.arms
        }
        failures = {str(arm): cause for arm, cause in ledger.failures().items()}
        origin = {"study": name} | provenance(
            study, data, chains, pretrained, stage_context, failures
        )
        origin["test_photos_of_seen_people"] = sum(
            seen_people(f, data.target_groups) for f in folds
        )
        origin["fits_by_place"] = ledger.places()
        tables = faces_table(study, data), ledger.predictions(), ledger.trials()
        noted = [table.assign(note=study.short_notice) for table in tables]
        with draft_of(folder := workspace.results(name)) as draft:
            write_stored(stored := Stored(draft, study, origin, history, *noted))
            write_models(stored, ledger, data, folds)
            if moved := put_in_place(draft, folder, workspace):
                progress.say(f"The results differ from the earlier ones, which are now in {moved}")
        # From the files, so that `raytraits report` gives the very same.
        results = analyse(load_stored(folder))
        if not is_written_up(folder):
            progress.say("Writing the report.")
            write_up(results)
        tracker.finish(results)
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
