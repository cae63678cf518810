"""`raytraits check`: reads and prepares a study's data, and trains nothing."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from raytraits.engine.claims import claim
from raytraits.progress import Progress
from raytraits.study.reading import load_study
from raytraits.workspace import Workspace

if TYPE_CHECKING:
    from raytraits.results.checkup import Checkup


def check(
    study: str | Path,
    *,
    data: str | Path | None = None,
    out: str | Path = "runs",
    overrides: Mapping[str, object] | None = None,
    cpus: int | None = None,
    address: str | None = None,
    quiet: bool = False,
) -> "Checkup":
    """Prepare the study's photos and say what it would do. `tune` then reuses the preparation.

    Writes faces.csv and contact sheets to `out`/checks/<the study file's name>.
    """
    name, parsed = load_study(study, data, overrides)
    workspace, progress = Workspace.at(out), Progress(quiet)
    folder = workspace.check(name)
    # Imported late, so that a mistake in the study file is refused at once.
    from raytraits.engine.cache import Cache
    from raytraits.engine.compute import Compute
    from raytraits.engine.look_over import look_over

    with (
        Compute(cpus, address, progress) as compute,
        claim(workspace, f"{name}{Workspace.CHECKED}", "", progress) as note,
    ):
        return look_over(parsed, folder, Cache(workspace.cache, note), compute, progress)
