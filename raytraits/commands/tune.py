"""`raytraits tune`: prepares, pretrains, searches, scores and stores, in that order.

The heavy libraries are imported late, so that a mistake in the study file is refused at once.
"""

import errno
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from raytraits.errors import RaytraitsError
from raytraits.files import digest
from raytraits.models.fit import FoldResult, Outcome
from raytraits.own_files import REPORT_BYTES, require_room
from raytraits.progress import Progress
from raytraits.runtime.compute import Compute
from raytraits.store.cache import Cache
from raytraits.store.fits import FitStore
from raytraits.store.locks import lock_study
from raytraits.study.reading import dump_study, load_study
from raytraits.study.schema import Study
from raytraits.workspace import Workspace

if TYPE_CHECKING:
    from raytraits.results.summary import Results
    from raytraits.search.cells import Cell
    from raytraits.search.collector import Collector
    from raytraits.search.plan import Plan
    from raytraits.tracking.tracker import Tracker


def tune(
    study: str | Path = "demo",
    *,
    data: str | Path | None = None,
    out: str | Path = "runs",
    overrides: Mapping[str, object] | None = None,
    cpus: int | None = None,
    address: str | None = None,
    checkpoints: str | None = None,
    quiet: bool = False,
) -> "Results":
    """Run a study, and write its results to `out`/<the study file's name>.

    The models predict what raters perceive, never anyone's character. Whatever an earlier run
    finished is reused.

    Args:
        study: A study file, or the name of a shipped study such as "demo".
        data: The folder or s3:// address that the study's relative paths start from. By default,
            this is the study file's folder.
        out: The workspace, which holds the results, the cache and MLflow's records.
        overrides: Values that replace the study file's, by key, as in {"training.epochs": 5}.
        cpus: How many of this machine's cores to use. By default, all are used.
        address: The HOST:PORT of an existing Ray cluster to run on.
        checkpoints: An s3:// address that also keeps finished fits and checkpoints.
        quiet: Whether to hide the progress messages.

    Returns:
        The study's tables. An arm that failed has no scores, and is named in `failures`.
    """
    name, parsed = load_study(study, data, overrides)
    workspace, progress = Workspace.at(out), Progress(quiet)
    folder = workspace.results(name)
    if folder.exists() and not (folder / "provenance.json").is_file() and any(folder.iterdir()):
        raise RaytraitsError(f"{folder} holds files that are not results. Choose another --out.")
    for destination in (workspace.root, workspace.cache, folder):
        require_room(destination, REPORT_BYTES)
    progress.say(parsed.notice)
    backup = None
    if checkpoints is not None:
        from raytraits.store.s3 import S3Folder

        backup = S3Folder(checkpoints)
    try:
        with (
            Compute(cpus, address, progress) as compute,
            lock_study(workspace, name, digest(dump_study(parsed))[:8], progress) as note,
        ):
            return _run(name, parsed, workspace, Cache(workspace.cache, note, backup), compute)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise RaytraitsError(
            f"The disk is full ({workspace.root}). Nothing that had finished is "
            "lost: make room, perhaps with raytraits cache --prune, and run the same command again."
        ) from None


def _run(
    name: str, study: Study, workspace: Workspace, cache: Cache, compute: Compute
) -> "Results":
    from raytraits.reporting.write_up import is_written_up, write_up
    from raytraits.results.stored import load_stored
    from raytraits.results.summary import analyse
    from raytraits.search.collector import Collector
    from raytraits.search.export import write_results
    from raytraits.search.plan import plan_study
    from raytraits.search.pretraining import pretrain
    from raytraits.tracking.tracker import Tracker

    plan, store = plan_study(name, study, cache, compute), FitStore(cache)
    data, progress = plan.data, compute.progress
    collector = Collector(
        study, data.target.kept, data.target_groups, data.ratings, plan.folds, data.target.scales
    )
    with Tracker(name, study, workspace, progress) as tracker:
        for arm, key in plan.arm_keys.items():
            tracker.start_arm(arm, key)
        pretrained = pretrain(plan.stages, plan.sources, plan.stage_jobs, store, compute)
        _search(plan, pretrained, store, compute, collector, tracker)
        with compute.closing_meanwhile():
            if moved := write_results(name, plan, pretrained, collector, workspace):
                progress.say(f"The results differ from the earlier ones, which are now in {moved}")
            # Scores come from the files, so that `raytraits report` gives exactly the same.
            results = analyse(load_stored(workspace.results(name)))
            if not is_written_up(results.folder):
                progress.say("Writing the report.")
                write_up(results)
            tracker.finish(results)
    return results


def _search(
    plan: "Plan",
    pretrained: dict[str, Outcome],
    store: FitStore,
    compute: Compute,
    collector: "Collector",
    tracker: "Tracker",
) -> None:
    """Find every arm's result in every fold: first the trained arms, then the ensembles."""
    from raytraits.runtime.jobs import run_in_driver
    from raytraits.search.pretraining import why_pretraining_failed
    from raytraits.search.queue import JobQueue
    from raytraits.search.selection import combine
    from raytraits.search.trials import search_cell

    study = plan.study
    parents = {key: outcome.model for key, outcome in pretrained.items() if outcome.model}

    def record(cell: "Cell", result: FoldResult) -> None:
        collector.add(cell, result)
        tracker.finish_fold(cell.arm, cell.fold, result, collector.fold_scores(cell.arm, cell.fold))

    def search(cells: list["Cell"]) -> None:
        searches = [
            search_cell(study, cell, plan.shapes[cell.arm.model], plan.fit_jobs, log)
            for cell in cells
            for log in [partial(tracker.log_trial, cell.arm, cell.fold)]
        ]
        fits = sum(study.trials + (2 if cell.sample else 1) + len(cell.fewer) for cell in cells)
        with compute.progress.phase("Tuning", fits, "fits") as phase:
            queue = JobQueue(searches, store, phase, lambda at, result: record(cells[at], result))
            run_in_driver(queue, plan.targets, parents, compute)
            if not queue.done:  # Ray starts only if there is work for it
                compute.start()
                from raytraits.runtime.tune import run_experiments

                placements = plan.placements(compute.hardware, compute.gpu_bytes)
                run_experiments(queue, plan.targets, parents, placements, compute)

    # Closed-form fits are so much quicker that they would spoil the estimate of the time left.
    by_speed: dict[bool, list[Cell]] = {True: [], False: []}
    for cell in plan.trained_cells:
        if failure := why_pretraining_failed(plan.chains[cell.arm], pretrained):
            record(cell, FoldResult([], None, Outcome("failed", failure)))
        else:
            by_speed[cell.leaves_people_out].append(cell)
    for cells in filter(None, by_speed.values()):
        search(cells)

    for cell in plan.cells:
        if arms := study.members(cell.arm):
            members = {str(arm): collector.judged(arm, cell.fold) for arm in arms}
            result = combine(study.kind(cell.arm.model), cell, members)
            for trial in result.trials:
                tracker.log_trial(cell.arm, cell.fold, trial)
            record(cell, result)
