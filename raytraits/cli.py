"""The command line: arguments and printing only."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import raytraits
from raytraits.notices import PERCEPTION

DEFAULT_OUT = Path("runs")

app = typer.Typer(
    help=f"Compare ways of training a model of first impressions.\n\n{PERCEPTION}",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[Path, typer.Option(metavar="DIR", help="Workspace for results, cache and MLflow.")]


@app.command(epilog=PERCEPTION)
def tune(
    study: Annotated[
        str, typer.Argument(metavar="[STUDY]", help="A study file, or a shipped study: demo, omi.")
    ] = "demo",
    data: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="Base of relative paths, local or s3://. Default: the study file's folder, "
            "or the current one for a shipped study.",
        ),
    ] = None,
    out: Out = DEFAULT_OUT,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in training.epochs=5."),
    ] = None,
    cpus: Annotated[
        int | None, typer.Option(metavar="N", help="Cores of this machine to use. Default: all.")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help="The Ray cluster to run on. Default: yours on this machine, if one runs.",
        ),
    ] = None,
    checkpoints: Annotated[
        str | None,
        typer.Option(metavar="s3://...", help="Also keep finished fits and checkpoints here."),
    ] = None,
) -> None:
    """Run a study: every arm, in every fold, with its own search."""
    from rich.console import Console

    with _plain_errors():
        from raytraits.study.reading import parse_override

        overrides = dict(map(parse_override, assignments or []))
        results = raytraits.tune(
            study,
            data=data,
            out=out,
            overrides=overrides,
            cpus=cpus,
            address=address,
            checkpoints=checkpoints,
        )
    Console().print(results)
    workspace = "" if out == DEFAULT_OUT else f" --out {shlex.quote(str(out))}"
    typer.echo(f"Results are in {results.folder}")
    typer.echo(f"Next, compare the arms in MLflow:  raytraits ui{workspace}")
    if results.failures:
        raise typer.Exit(1)


@app.command(epilog=PERCEPTION)
def ui(
    out: Out = DEFAULT_OUT,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 5000,
) -> None:
    """Serve the workspace's MLflow records to this machine only."""
    with _plain_errors():
        raytraits.ui(out=out, port=port)


@app.command(epilog=PERCEPTION)
def cache(
    out: Out = DEFAULT_OUT,
    prune: Annotated[bool, typer.Option("--prune", help="Remove what no study needs.")] = False,
) -> None:
    """Show what the workspace's cache holds, or prune it. Results are never touched."""
    from rich.console import Console

    with _plain_errors():
        Console().print(raytraits.cache(out=out, prune=prune))


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (raytraits.RaytraitsError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command continues from what is finished.", err=True)
        raise typer.Exit(130) from None
