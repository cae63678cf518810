"""The command line: arguments and printing only."""

import atexit
import gc
import shlex
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import raytraits
from raytraits.notices import PERCEPTION
from raytraits.terminal import Harmless, harmless

DEFAULT_OUT = Path("runs")

app = typer.Typer(
    help=f"Compare ways of training a model of first impressions.\n\n{PERCEPTION}",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[Path, typer.Option(metavar="DIR", help="Workspace for results, cache and MLflow.")]
StudyName = Annotated[
    str,
    typer.Argument(
        metavar="STUDY",
        help="A study file, or a shipped study: demo, omi, omi-best, paper and more.",
    ),
]
Data = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="Where relative paths start, local or s3://. Default: the study file's folder, "
        "or the current one for a shipped study.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in training.epochs=5."),
]
Cpus = Annotated[
    int | None, typer.Option(metavar="N", help="Cores of this machine to use. Default: all.")
]
Address = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        help="The Ray cluster to run on. Default: yours on this machine, if one runs.",
    ),
]
ResultsFolder = Annotated[Path, typer.Argument(help="A study's results, such as runs/demo.")]
ArmName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A model, regime or arm. Default: what won on validation."),
]


def command(function: Callable[..., None]) -> None:
    """Register a command, and show its errors as plain messages instead of tracebacks."""

    @app.command(epilog=PERCEPTION)
    @wraps(function)
    def run(**arguments: object) -> None:
        try:
            function(**arguments)
        except (raytraits.RaytraitsError, OSError) as error:
            _say(f"Error: {error}", err=True)
            raise typer.Exit(2) from None
        except KeyboardInterrupt:
            _say("Stopped. The same command continues from what is finished.", err=True)
            raise typer.Exit(130) from None


@app.callback()
def limit_garbage_collection() -> None:
    # Scanning the libraries' millions of objects would take seconds on import, and again on exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _option(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


@command
def init(
    photos: Annotated[Path, typer.Argument(help="The folder of photos.")],
    ratings: Annotated[
        Path, typer.Argument(help="The table of ratings, or a folder or zip file of tables.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: named after the folder."),
    ] = None,
    image_column: Annotated[
        str | None, _option("--image-column", "COLUMN", "The column that names the photos.")
    ] = None,
    face_columns: Annotated[
        str | None, _option("--face-columns", "PATTERN", "The columns, if each face has one.")
    ] = None,
    photo_names: Annotated[
        Path | None, _option("--photo-names", "FILE", "The photo for each name in the table.")
    ] = None,
    include: Annotated[
        list[str] | None, _option("--include", "GLOB", "The photos that were rated.")
    ] = None,
    traits: Annotated[
        list[str] | None, _option("--trait", "NAME=COLUMN", "A trait, and where its ratings are.")
    ] = None,
    scale: Annotated[
        tuple[float, float] | None, _option("--scale", "LOW HIGH", "The ends of the rating scale.")
    ] = None,
    reverse: Annotated[
        list[str] | None,
        _option("--reversed", "TRAIT", "A trait of which a high rating means less."),
    ] = None,
    one_photo_per_person: Annotated[
        bool, _option("--one-photo-per-person", None, "Nobody is in two photos.")
    ] = False,
    person_column: Annotated[
        str | None, _option("--person-column", "COLUMN", "The column that says who is pictured.")
    ] = None,
    person_pattern: Annotated[
        str | None, _option("--person-pattern", "PATTERN", "The part of a file's name that does.")
    ] = None,
    person_folder: Annotated[
        bool, _option("--person-folder", None, "Each person has a folder.")
    ] = False,
    assignments: Annotated[
        list[str] | None, _option("--set", "KEY=VALUE", "Any other key of the data set.")
    ] = None,
    borrow: Annotated[
        bool | None,
        _option("--borrow/--no-borrow", None, "Borrow from OMI, which is not for commercial use."),
    ] = None,
    omi: Annotated[Path | None, _option("--omi", "DIR", "Borrow from this copy of OMI.")] = None,
    ask: Annotated[
        bool, _option("--ask/--no-ask", None, "Ask questions, if this is a terminal.")
    ] = True,
) -> None:
    """Write a study file for your own photos and ratings, asking what the files do not prove."""
    pairs = [trait.partition("=") for trait in traits or []]
    answers = {
        "image_column": image_column,
        "face_columns": face_columns,
        "photo_names": photo_names,
        "include": include,
        "traits": {name: column or name for name, _, column in pairs}
        if any(one[1] for one in pairs)
        else traits,
        "scale": scale and [int(end) if end % 1 == 0 else end for end in scale],
        "reversed": reverse,
        "one_photo_per_person": one_photo_per_person,
        "person_column": person_column,
        "person_pattern": person_pattern,
        "person_folder": person_folder,
    }
    given: dict[str, Any] = {key: value for key, value in answers.items() if value} | _parsed(
        assignments
    )
    ask = ask and sys.stdin.isatty() and sys.stdout.isatty()
    starter = raytraits.init(
        photos, ratings, output=output, ask=ask, borrow=borrow, omi=omi, **given
    )
    if not ask:
        _say(starter.text)
    if starter.understood:
        condition = "" if starter.complete else ", if the first candidates are right"
        _say(f"What raytraits understood{condition}:\n{starter.understood}\n")
    if starter.borrowing:
        _say(f"{starter.borrowing}\n")
    next_step = _command_line("check", starter.file)
    if starter.complete:
        _say(f"Wrote {starter.file}. Next:  {next_step}")
    else:
        _say("\n  ".join([f"Wrote {starter.file}, with open questions:", *starter.open_questions]))
        _say(f"Answer them where it says YOU MUST, then:  {next_step}")


@command
def check(
    study: StudyName,
    data: Data = None,
    out: Out = DEFAULT_OUT,
    assignments: Assignments = None,
    cpus: Cpus = None,
    address: Address = None,
) -> None:
    """Read and prepare a study's data, and say what it would do. Nothing is trained."""
    checked = raytraits.check(
        study, data=data, out=out, overrides=_parsed(assignments), cpus=cpus, address=address
    )
    _show(checked)
    _say(f"The list of kept and dropped photos, and contact sheets, are in {checked.folder}")
    options = {"data": data, "out": out, "cpus": cpus, "address": address}
    changes = [part for assignment in assignments or [] for part in ("--set", assignment)]
    _say(f"Next:  {_command_line('tune', study, *changes, **options)}")


@command
def tune(
    study: StudyName = "demo",
    data: Data = None,
    out: Out = DEFAULT_OUT,
    assignments: Assignments = None,
    cpus: Cpus = None,
    address: Address = None,
    checkpoints: Annotated[
        str | None,
        typer.Option(metavar="s3://...", help="Also keep finished fits and checkpoints here."),
    ] = None,
) -> None:
    """Run a study: tune, train and test every arm in every fold."""
    results = raytraits.tune(
        study,
        data=data,
        out=out,
        overrides=_parsed(assignments),
        cpus=cpus,
        address=address,
        checkpoints=checkpoints,
    )
    _show(results)
    _say(f"Results are in {results.folder}; begin with report.html there.")
    _say(f"To find what drives the impressions:  {_command_line('explain', results.folder)}")
    _say(f"Next, compare the arms in MLflow:  {_command_line('ui', out=out)}")
    if results.failures:
        raise typer.Exit(1)


@command
def report(
    results: ResultsFolder,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The workspace for MLflow. Default: the results' own."),
    ] = None,
    faces: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The target's photos, for a second report with faces."),
    ] = None,
) -> None:
    """Rebuild scores, figures, report and MLflow runs from stored predictions."""
    rebuilt = raytraits.report(results, out=out, faces=faces)
    _show(rebuilt)
    _open_report(rebuilt.folder, bool(faces))


@command
def explain(
    results: ResultsFolder,
    arm: ArmName = None,
    faces: Annotated[
        bool, typer.Option("--faces", help="Write a second report, with average faces.")
    ] = False,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the photos and tables are, if they have moved."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=PATH",
            help="Where one of them is, as in datasets.main.images=DIR.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The workspace for the cache. Default: the results' own."),
    ] = None,
    cpus: Cpus = None,
    address: Address = None,
) -> None:
    """Find the regions, measures and attributes of faces that go with each trait."""
    found = raytraits.explain(
        results,
        arm=arm,
        data=data,
        out=out,
        overrides=_parsed(assignments),
        faces=faces,
        cpus=cpus,
        address=address,
    )
    _show(found)
    _open_report(found.folder, faces)


@command
def predict(
    results: ResultsFolder,
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The CSV file to write.")
    ] = Path("perceived.csv"),
    arm: ArmName = None,
) -> None:
    """Predict how raters would perceive new photos."""
    table = raytraits.predict(results, photos, arm=arm, output=output)
    statuses = ", ".join(f"{n:,} {status}" for status, n in table.status.value_counts().items())
    _say(f"Wrote {output}: {statuses}.")
    unrated = table[table.filter(like="perceived_").isna().all(axis=1)]
    for status, images in unrated.groupby("status").image:
        _say(f"  {status}: {', '.join(images[:3])}{', ...' if len(images) > 3 else ''}")
    _say(
        f"Photos that were in the training set: {table.in_training.sum():,}. Photos clearly unlike "
        f"it: {table.unlike_training.sum():,}."
    )
    if table.filter(regex="^perceived_.*_low$").notna().to_numpy().any():
        _say(
            "The intervals hold only for new photos and raters like those of the training set; "
            "raytraits evaluate measures them on others."
        )


@command
def evaluate(
    results: ResultsFolder,
    study: StudyName,
    arm: ArmName = None,
    data: Data = None,
    out: Out = DEFAULT_OUT,
    assignments: Assignments = None,
) -> None:
    """Score a trained model on another study's target set."""
    evaluation = raytraits.evaluate(
        results, study, arm=arm, data=data, out=out, overrides=_parsed(assignments)
    )
    _show(evaluation)
    _say(f"The predictions and all scores are in {evaluation.folder}")


@command
def ui(
    out: Out = DEFAULT_OUT,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 5000,
) -> None:
    """Serve the workspace's MLflow records to this machine only."""
    raytraits.ui(out=out, port=port)


@command
def cache(
    out: Out = DEFAULT_OUT,
    prune: Annotated[bool, typer.Option("--prune", help="Remove what no study needs.")] = False,
) -> None:
    """Show what the workspace's cache holds, or prune it. Results are never touched."""
    _show(raytraits.cache(out=out, prune=prune))


@command
def fetch(
    name: Annotated[str, typer.Argument(help="The data set: omi.")],
    data: Annotated[Path, typer.Option(metavar="DIR", help="Where its folder goes.")] = Path(),
) -> None:
    """Download a public data set, after showing its licence."""
    folder = raytraits.fetch(name, data=data)
    next_step = _command_line("init", folder / "images", folder / "attribute_means.csv")
    _say(f"Every file in {folder} matches its checksum. Next:  {next_step}")


def _open_report(folder: Path, faces: bool) -> None:
    _say(f"Open {folder / ('report-with-faces.html' if faces else 'report.html')}")


def _parsed(assignments: list[str] | None) -> dict[str, object]:
    from raytraits.study.reading import parse_override

    return dict(map(parse_override, assignments or []))


def _say(text: str, err: bool = False) -> None:
    typer.echo(harmless(text), err=err)


def _show(renderable: Any) -> None:
    from rich.console import Console

    Console().print(Harmless(renderable))


def _command_line(*arguments: object, **options: object) -> str:
    for name, value in options.items():
        if value not in (None, DEFAULT_OUT):
            arguments += (f"--{name}", value)
    return shlex.join(["raytraits", *map(str, arguments)])
