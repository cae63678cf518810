"""Writes a results folder. Earlier results that differ are moved aside, never overwritten."""

import filecmp
import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from safetensors.numpy import save

from raytraits.learn.fit import Model
from raytraits.results.csv_files import write_csv
from raytraits.results.records import Fold
from raytraits.results.summary import Results
from raytraits.study.reading import dump_study
from raytraits.study.schema import Arm, Study
from raytraits.workspace import Workspace

FORMAT_VERSION = 1


def publish(
    results: Results,
    study: Study,
    models: Iterable[tuple[Arm, Fold, Model]],
    provenance: dict[str, Any],
    workspace: Workspace,
) -> Path | None:
    """Returns where the earlier results went, if they differed."""
    folder = results.folder
    draft = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        for name in ("faces", "predictions", "trials", "scores"):
            write_csv(getattr(results, name), draft / f"{name}.csv")
        for arm, fold, model in models:
            _write_model(
                draft / "models" / str(arm) / f"fold-{fold.number}.safetensors",
                model,
                fold,
                results.notice,
            )
        (draft / "study.yaml").write_text(f"# {results.notice}\n{dump_study(study)}", "utf-8")
        about = {"format_version": FORMAT_VERSION, "notice": results.notice, **provenance}
        (draft / "provenance.json").write_text(json.dumps(about, indent=2) + "\n")
        return _put_in_place(draft, folder, workspace)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_model(path: Path, model: Model, fold: Fold, notice: str) -> None:
    about = {
        "format_version": FORMAT_VERSION,
        "notice": notice,
        "cnn": asdict(model.shape),
        "task": model.task,
        "traits": model.outputs,
        "thresholds": fold.thresholds.tolist() if model.task == "classification" else None,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    # One key, because safetensors writes several in an order that changes from run to run.
    path.write_bytes(save(model.weights, metadata={"raytraits": json.dumps(about)}))


def _put_in_place(draft: Path, folder: Path, workspace: Workspace) -> Path | None:
    files = [path.relative_to(draft) for path in draft.rglob("*") if path.is_file()]
    present = [file for file in files if (folder / file).exists()]
    if present and all(filecmp.cmp(draft / file, folder / file, shallow=False) for file in present):
        for file in set(files) - set(present):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (draft / file).replace(folder / file)
        return None
    moved = None
    if present:
        written = datetime.fromtimestamp((folder / present[0]).stat().st_mtime)
        names = (f"{folder.name}-{written:%Y-%m-%d}-{number}" for number in count(1))
        moved = next(path for name in names if not (path := workspace.earlier / name).exists())
        workspace.earlier.mkdir(exist_ok=True)
        folder.rename(moved)
    draft.rename(folder)
    return moved
