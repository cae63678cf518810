"""Writes a results folder. Earlier results that differ are moved aside, never overwritten."""

import filecmp
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from raytraits.own_files import scratch_folder
from raytraits.results.checksums import write_checksums
from raytraits.results.csv_files import write_csv
from raytraits.results.format import FORMAT_VERSION
from raytraits.results.history import dump_history
from raytraits.results.stored import OPTIONAL, Stored
from raytraits.study.reading import dump_study
from raytraits.workspace import Workspace


@contextmanager
def draft_of(folder: Path) -> Iterator[Path]:
    with scratch_folder(folder.parent) as scratch:
        (draft := scratch / "draft").mkdir()
        yield draft


def write_stored(stored: Stored) -> None:
    folder, notice = stored.folder, stored.study.notice
    names = ["faces", "predictions", "trials", *(n for n in OPTIONAL if len(getattr(stored, n)))]
    for name in names:
        write_csv(getattr(stored, name), folder / f"{name}.csv")
    (folder / "study.yaml").write_text(f"# {notice}\n{dump_study(stored.study)}", "utf-8")
    about = {"format_version": FORMAT_VERSION, "notice": notice}
    write_checksums(folder, [f"{name}.csv" for name in names], about)
    (folder / "history.json").write_text(json.dumps(about | {"arms": dump_history(stored.history)}))
    (folder / "provenance.json").write_text(json.dumps(about | stored.provenance, indent=2) + "\n")


def put_in_place(draft: Path, folder: Path, workspace: Workspace) -> Path | None:
    """Move the draft to `folder`. If earlier results differed, return where they were moved."""
    files = [path.relative_to(draft) for path in draft.rglob("*") if path.is_file()]
    present = [file for file in files if (folder / file).exists()]
    if present and all(filecmp.cmp(draft / file, folder / file, shallow=False) for file in present):
        for file in set(files) - set(present):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (draft / file).replace(folder / file)
        return None
    moved = None
    if folder.exists() and any(folder.iterdir()):
        written = datetime.fromtimestamp(folder.joinpath(*present[:1]).stat().st_mtime)
        names = (f"{folder.name}-{written:%Y-%m-%d}-{number}" for number in count(1))
        moved = next(path for name in names if not (path := workspace.earlier / name).exists())
        workspace.earlier.mkdir(exist_ok=True)
        folder.rename(moved)
    draft.rename(folder)
    return moved
