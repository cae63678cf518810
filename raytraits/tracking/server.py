"""Where a workspace's MLflow records are, and where its pages are served."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from raytraits.workspace import Workspace

HOST = "127.0.0.1"
# The columns of MLflow's tables that hold the place of a run's or model's files.
PLACES = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(workspace.database)


def sqlite_uri(database: Path) -> str:
    return f"sqlite:///{quote(str(database))}"


def is_server(uri: str) -> bool:
    return uri.lower().startswith(("http:", "https:", "databricks"))


def follow_move(workspace: Workspace) -> None:
    """Correct MLflow's absolute paths after a workspace was moved or copied."""
    if tracking_uri(workspace) != sqlite_uri(workspace.database) or not workspace.database.exists():
        return
    here = workspace.artifacts.as_uri()
    with closing(sqlite3.connect(workspace.database, timeout=30)) as database, database:
        for (there,) in database.execute(
            "SELECT DISTINCT artifact_location FROM experiments"
            " WHERE artifact_location LIKE ? AND artifact_location != ?",
            (f"file:%/{workspace.artifacts.name}", here),
        ).fetchall():
            for table, column in PLACES.items():
                database.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (there, here)
                )
