"""The layout of the workspace, which is the folder that --out names."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from platformdirs import user_cache_path

from raytraits.errors import RaytraitsError

HOME_VARIABLE = "RAYTRAITS_HOME"


def machine_folder() -> Path:
    """Return the folder for public data that all of a user's workspaces share."""
    return Path(os.environ.get(HOME_VARIABLE) or user_cache_path("raytraits")).expanduser()


@dataclass(frozen=True)
class Workspace:
    root: Path
    # A check notes the cache entries that it needs under its study's name with this ending.
    CHECKED: ClassVar[str] = " (check)"

    @classmethod
    def at(cls, folder: str | Path) -> "Workspace":
        return cls(Path(folder).expanduser().resolve())

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def earlier(self) -> Path:
        """Results that a rerun with other inputs replaced."""
        return self.root / "earlier"

    @property
    def checks(self) -> Path:
        return self.root / "checks"

    @property
    def evaluations(self) -> Path:
        return self.root / "evaluations"

    @property
    def database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.root / "mlflow-artifacts"

    def lock(self, name: str) -> Path:
        return self.cache / "locks" / f"{name}.lock"

    def results(self, study: str) -> Path:
        taken = (
            self.cache,
            self.earlier,
            self.checks,
            self.evaluations,
            self.database,
            self.artifacts,
        )
        if study.startswith(".") or study.casefold() in (path.name for path in taken):
            raise RaytraitsError(f"A study cannot be named {study!r}; rename its file.")
        return self.root / study

    def check(self, study: str) -> Path:
        return self.checks / self.results(study).name

    def output(self, owner: str) -> Path:
        """Return the output folder that owns the cache entries noted under this name."""
        checked = owner.removesuffix(self.CHECKED)
        return self.root / owner if checked == owner else self.checks / checked
