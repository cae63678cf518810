"""`raytraits report`: makes scores, figures, report and MLflow runs from stored predictions."""

import hashlib
import os
from pathlib import Path

from raytraits.data.photos import read_photo
from raytraits.errors import RaytraitsError
from raytraits.own_files import REPORT_BYTES, require_room
from raytraits.progress import Progress
from raytraits.reporting.write_up import write_up
from raytraits.results.stored import load_stored
from raytraits.results.summary import Results, analyse
from raytraits.workspace import Workspace


def report(
    results: str | Path,
    *,
    out: str | Path | None = None,
    faces: str | Path | None = None,
    quiet: bool = False,
) -> Results:
    """Make the scores, figures, report and model card again, and add the runs that MLflow lacks.

    Args:
        results: The results folder of a study, such as "runs/demo".
        out: The workspace whose MLflow is filled. By default, it is the one that holds the results.
        faces: The target's folder of photos. If it is given, a second report shows some of them.
        quiet: Whether to hide the progress messages.

    Returns:
        The study's tables, as `tune` returns them.
    """
    stored, progress = load_stored(results), Progress(quiet)
    photos = Path(faces).expanduser() if faces else None
    if photos and not stored.are_its_photos(
        stored.study.target, lambda image: hashlib.sha256(read_photo(photos / image)).hexdigest()
    ):
        raise RaytraitsError(
            f"The photos in {photos} are not those that these results were made from, so the "
            "report would show the wrong faces. --faces takes the target's folder of photos."
        )
    require_room(stored.folder, REPORT_BYTES)
    write_up(analysed := analyse(stored), photos)
    workspace = Workspace.at(out or analysed.folder.parent)
    in_workspace = workspace.cache.is_dir() or workspace.database.is_file()
    if out or in_workspace or os.environ.get("MLFLOW_TRACKING_URI"):
        from raytraits.tracking.tracker import Tracker

        with Tracker(
            analysed.stored.provenance["study"], analysed.study, workspace, progress
        ) as tracker:
            tracker.replay(analysed.stored)
            tracker.finish(analysed)
    return analysed
