"""`raytraits tune`: from a study file to stored results."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from raytraits.errors import RaytraitsError
from raytraits.notices import notice
from raytraits.progress import Progress
from raytraits.study.reading import load_study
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
    quiet: bool = False,
) -> "Results":
    """Run a study and write its results to `out`/<the study file's name>.

    The models predict what raters perceive, never anyone's character. Whatever an earlier run
    finished is reused. Arms that failed have no scores and are named in the result's `failures`.
    """
    name, parsed = load_study(study, None if data is None else Path(data).expanduser(), overrides)
    workspace, progress = Workspace.at(out), Progress(quiet)
    folder = workspace.results(name)
    if folder.exists() and not (folder / "provenance.json").is_file() and any(folder.iterdir()):
        raise RaytraitsError(f"{folder} holds files that are not results. Choose another --out.")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(workspace.lock(f"study-{name}"), blocking=False))
        except Timeout:
            raise RaytraitsError(
                f"The study {name!r} is already running in {workspace.root}."
            ) from None
        progress.say(notice(parsed.drawn))
        # Imported late, so that a mistake in the study file is refused at once.
        from raytraits.engine.compute import Compute
        from raytraits.engine.study_run import run_study

        compute = stack.enter_context(Compute(cpus, address, progress))
        return run_study(name, parsed, workspace, compute, progress)
