"""`raytraits tune`: from a study file to stored results."""

import errno
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from raytraits.engine.claims import claim
from raytraits.errors import RaytraitsError
from raytraits.files import digest
from raytraits.progress import Progress
from raytraits.study.reading import dump_study, load_study
from raytraits.workspace import Workspace

if TYPE_CHECKING:
    from raytraits.results.summary import Results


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
    """Run a study and write its results to `out`/<the study file's name>.

    The models predict what raters perceive, never anyone's character. Whatever an earlier run
    finished is reused. Arms that failed have no scores and are named in the result's `failures`.
    """
    name, parsed = load_study(study, data, overrides)
    workspace, progress = Workspace.at(out), Progress(quiet)
    folder = workspace.results(name)
    if folder.exists() and not (folder / "provenance.json").is_file() and any(folder.iterdir()):
        raise RaytraitsError(f"{folder} holds files that are not results. Choose another --out.")
    progress.say(parsed.notice)
    # Imported late, so that a mistake in the study file is refused at once.
    from raytraits.engine.cache import Cache
    from raytraits.engine.compute import Compute
    from raytraits.engine.study_run import run_study

    variant, backup = digest(dump_study(parsed))[:8], None
    if checkpoints is not None:
        from raytraits.engine.s3 import S3Folder

        backup = S3Folder(checkpoints)
    try:
        with (
            Compute(cpus, address, progress) as compute,
            claim(workspace, name, variant, progress) as note,
        ):
            cache = Cache(workspace.cache, note, backup)
            return run_study(name, parsed, workspace, cache, compute, progress)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise RaytraitsError(
            f"The disk is full ({error.filename or workspace.root}). Nothing that had finished is "
            "lost: make room, perhaps with raytraits cache --prune, and run the same command again."
        ) from None
