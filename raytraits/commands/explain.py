"""`raytraits explain`: finds what in the photos goes with the ratings and the predictions."""

from collections.abc import Mapping
from pathlib import Path

from threadpoolctl import threadpool_limits

from raytraits.commands.report import report
from raytraits.errors import RaytraitsError
from raytraits.files import digest
from raytraits.own_files import REPORT_BYTES, require_room
from raytraits.progress import Progress
from raytraits.reporting.write_up import WITH_FACES
from raytraits.results.explanation import Explanation, require_unedited, write_explanation
from raytraits.results.stored import load_stored
from raytraits.results.summary import analyse
from raytraits.runtime.compute import Compute
from raytraits.store.cache import Cache
from raytraits.store.fits import FitStore
from raytraits.store.locks import EXPLAINED, lock_study
from raytraits.workspace import Workspace


def explain(
    results: str | Path,
    *,
    arm: str | None = None,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, object] | None = None,
    faces: bool = False,
    cpus: int | None = None,
    address: str | None = None,
    quiet: bool = False,
) -> Explanation:
    """Find the regions, measures and attributes that go with each trait, and report them.

    These are associations in the raters' judgements, and neither causes nor character. Whatever an
    earlier run finished is reused.

    Args:
        results: The results folder of a study, such as "runs/demo".
        arm: The model, regime or arm to explain. By default, it is the one that the report's
            answer is about.
        data: The folder that now holds the study's photos and tables, if they have moved.
        out: The workspace whose cache is used. By default, it is the one that holds the results.
        overrides: New places of single files, by key, as in {"datasets.main.images": "photos"}.
        faces: Whether to write a second report, which shows average faces and some of the photos.
        cpus: How many of this machine's cores to use. By default, all are used.
        address: The HOST:PORT of an existing Ray cluster to run on.
        quiet: Whether to hide the progress messages.

    Returns:
        The rows of explanations.csv, and the scores that they are compared with.
    """
    from raytraits.explanation.arms import choose
    from raytraits.explanation.cost import describe_cost
    from raytraits.explanation.findings import findings, named_numbers
    from raytraits.explanation.origin import relocated
    from raytraits.explanation.plan import plan_explanation
    from raytraits.explanation.refits import refit_on_masks
    from raytraits.explanation.stages import pretrained_stages

    stored, progress = load_stored(results), Progress(quiet)
    if stored.study.folds_by == "photo":
        raise RaytraitsError(
            "These results were split by photo (folds_by: photo), so a model can score by "
            "recognising people, and any region that shows who they are would pass for a cue. "
            "Run the study again with folds_by: person, and explain those results."
        )
    require_unedited(stored.folder)
    study, chosen = relocated(stored, data, overrides or {}), choose(analyse(stored), arm)
    workspace, variant = Workspace.at(out or stored.folder.parent), digest(chosen)[:8]
    for destination in (stored.folder, workspace.cache):
        require_room(destination, REPORT_BYTES)
    with lock_study(workspace, stored.folder.name, variant, progress, EXPLAINED) as note:
        if not load_stored(stored.folder).predictions.equals(stored.predictions):
            raise RaytraitsError("The study was run again in the meantime. Explain it once more.")
        cache = Cache(workspace.cache, note)
        with Compute(cpus, address, progress) as compute:
            plan = plan_explanation(stored, study, chosen, cache, compute)
            progress.say(describe_cost(plan, compute))
            stages = pretrained_stages(plan, FitStore(cache), compute)
            with threadpool_limits(1):  # the numbers then do not depend on how many cores there are
                numbers = named_numbers(plan, stages)
            refits = refit_on_masks(plan, stages, FitStore(cache), compute)
        progress.say("Scoring the cues, and writing the report.")
        with threadpool_limits(1):
            write_explanation(explanation := findings(plan, refits, numbers), shown_in=WITH_FACES)
        report(results, out=out, faces=plan.data.target.path("") if faces else None, quiet=quiet)
    return explanation
