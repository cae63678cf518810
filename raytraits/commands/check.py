"""`raytraits check`: reads and prepares a study's data, says what it would do, trains nothing."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from raytraits.own_files import REPORT_BYTES, require_room, updating
from raytraits.progress import Progress
from raytraits.runtime.compute import Compute
from raytraits.runtime.hardware import counted
from raytraits.store.cache import Cache
from raytraits.store.locks import lock_study
from raytraits.study.reading import load_study
from raytraits.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from raytraits.prepare.face_set import FaceSet

MOST_LABELS = 6


def check(
    study: str | Path,
    *,
    data: str | Path | None = None,
    out: str | Path = "runs",
    overrides: Mapping[str, object] | None = None,
    cpus: int | None = None,
    address: str | None = None,
    quiet: bool = False,
) -> "CheckResult":
    """Prepare a study's photos and say what the study would do. `tune` reuses this work.

    It writes faces.csv, raters.csv and contact sheets to `out`/checks/<the study file's name>.

    Args:
        study: A study file, or the name of a shipped study such as "demo".
        data: The folder or s3:// address that the study's relative paths start from. By default,
            this is the study file's folder.
        out: The workspace, which holds the results, the cache and MLflow's records.
        overrides: Values that replace the study file's, by key, as in {"training.epochs": 5}.
        cpus: How many of this machine's cores to use. By default, all are used.
        address: The HOST:PORT of an existing Ray cluster to run on.
        quiet: Whether to hide the progress messages.

    Returns:
        Which photos are kept, the ranges of the labels, the folds, and an estimate of the time.
    """
    name, parsed = load_study(study, data, overrides)
    workspace, progress = Workspace.at(out), Progress(quiet)
    folder = workspace.check(name)
    for destination in (workspace.cache, folder):
        require_room(destination, REPORT_BYTES)

    # Imported late, so that a mistake in the study file is refused at once.
    import pandas as pd

    from raytraits.prepare.contact_sheets import write_contact_sheets
    from raytraits.results.csv_files import write_csv
    from raytraits.results.raters import UNUSUAL_FILE
    from raytraits.search.cells import seen_people
    from raytraits.search.estimate import estimate
    from raytraits.search.plan import plan_study

    with (
        Compute(cpus, address, progress) as compute,
        lock_study(workspace, f"{name}{Workspace.CHECKED}", "", progress) as note,
    ):
        plan = plan_study(name, parsed, Cache(workspace.cache, note), compute, only_check=True)
        cores, prepared = compute.hardware.cpus, plan.data
        seconds = estimate(plan, cores)
        faces, raters = prepared.faces_table().assign(note=parsed.short_notice), prepared.raters
        with updating(folder, Progress().say, obsolete="*") as draft:
            write_csv(faces, draft / "faces.csv")
            if len(prepared.copies):
                write_csv(prepared.copies, draft / "copies.csv")
            if len(raters.table):
                write_csv(raters.table.assign(note=parsed.short_notice), draft / "raters.csv")
            if len(raters.unusual):  # the only file that names raters, so it is no result
                write_csv(raters.named(prepared.target.sources.rater_ids), draft / UNUSUAL_FILE)
            sheets = write_contact_sheets(draft, prepared, parsed.notice)

    people = prepared.target_groups
    sizes = [
        (len(fold.test), len(set(people[fold.test])), seen_people(fold, people))
        for fold in plan.folds[: parsed.folds]
    ]
    return CheckResult(
        folder,
        faces,
        pd.concat({title: _ranges(own) for title, own in prepared.sets.items()}),
        pd.DataFrame(sizes, columns=["photos", "people", "photos_of_seen_people"]),
        [folder / sheet.name for sheet in sheets],
        prepared.copies,
        raters=raters.table,
        stages=len(plan.stages),
        trials=len(plan.trained_cells) * parsed.trials,
        refits=len(plan.trained_cells),
        curve_fits=sum(len(cell.fewer) for cell in plan.trained_cells),
        cores=cores,
        seconds=seconds,
        notice=parsed.notice,
    )


@dataclass(frozen=True, eq=False)
class CheckResult:
    """What `check` found. rich prints it as the command does."""

    folder: Path
    faces: "pd.DataFrame"
    labels: "pd.DataFrame"  # count, min, mean, max and kind, by data set and label
    folds: "pd.DataFrame"
    sheets: list[Path]
    copies: "pd.DataFrame"
    _: KW_ONLY
    raters: "pd.DataFrame"  # the rows of raters.csv
    stages: int
    trials: int
    refits: int
    curve_fits: int
    cores: int
    seconds: tuple[float, float]
    notice: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        from raytraits.results.raters import in_brief

        yield Text(
            "\nLabels of the kept photos (traits in their own units, attributes 0 or 1)",
            style="bold",
        )
        # The target comes first. A source's many labels would bury its few.
        every = self.labels.reset_index(names=["set", "label"])
        shown = (every["set"] == every["set"][0]) | (every.groupby("set").cumcount() < MOST_LABELS)
        labels = every[shown].to_dict("records")
        yield _table(
            ["data set", "label", "photos", "lowest", "mean", "highest"],
            [
                [row["set"], row["label"], f"{row['count']:,.0f}"]
                + [f"{row[key]:.2f}" for key in ("min", "mean", "max")]
                for row in labels
            ],
        )
        for name, count in every["set"][~shown].value_counts().items():
            yield Text(f"{name} has {count} more labels, which are in faces.csv.")
        if (reliability := in_brief(self.raters)).rows:
            yield reliability
        yield Text("\nTest folds", style="bold")
        yield _table(
            ["fold", "photos", "people", "photos of people also in training"],
            [[f"{number:,}" for number in row] for row in self.folds.itertuples()],
        )
        curve = f", {self.curve_fits:,} for the learning curve" if self.curve_fits else ""
        (least, most), cores = map(_duration, self.seconds), counted(self.cores, "CPU core")
        yield Text(
            f"\n{self.stages + self.trials + self.refits + self.curve_fits:,} fits: "
            f"{counted(self.stages, 'pretraining stage')}, {self.trials:,} trials{curve} and "
            f"{self.refits} final models.\n"
            f"Roughly {least if least == most else f'{least} to {most}'} on {cores} like this "
            "machine's, if no fit is cached."
        )
        yield Text(self.notice)


def _ranges(faces: "FaceSet") -> "pd.DataFrame":
    ranges = faces.kept_labels.agg(["count", "min", "mean", "max"]).T
    return ranges.assign(kind="trait" if faces.dataset.traits else "attribute")


def _table(header: list[str], rows: list[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        named = title in ("data set", "label")
        table.add_column(title, justify="left" if named else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _duration(seconds: float) -> str:
    return f"{max(1, round(seconds / 60))} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"
