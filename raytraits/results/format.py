"""The version of results folders and model files."""

from pathlib import Path
from typing import Any

from raytraits.errors import RaytraitsError

FORMAT_VERSION = 1


def require_known_format(about: dict[str, Any], path: Path) -> None:
    if about["format_version"] > FORMAT_VERSION:
        raise RaytraitsError(
            f"{path} has format version {about['format_version']}, from a newer raytraits; this "
            f"one reads up to version {FORMAT_VERSION}. Upgrade raytraits."
        )
