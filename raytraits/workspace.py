"""Where things are in the folder that --out names."""

from dataclasses import dataclass
from pathlib import Path

from raytraits.errors import RaytraitsError


@dataclass(frozen=True)
class Workspace:
    root: Path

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
    def database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.root / "mlflow-artifacts"

    def lock(self, name: str) -> Path:
        return self.cache / "locks" / f"{name}.lock"

    def results(self, study: str) -> Path:
        taken = (self.cache, self.earlier, self.database, self.artifacts)
        if study.startswith(".") or study.casefold() in (path.name for path in taken):
            raise RaytraitsError(f"A study cannot be named {study!r}; rename its file.")
        return self.root / study
