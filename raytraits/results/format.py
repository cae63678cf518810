"""The format version of results and model files, and the errors for files that do not fit it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from raytraits.errors import RaytraitsError

FORMAT_VERSION = 2


def require_known_format(about: dict[str, Any], path: Path) -> None:
    if about["format_version"] > FORMAT_VERSION:
        raise RaytraitsError(
            f"{path} has format version {about['format_version']}, from a newer raytraits; this "
            f"one reads up to version {FORMAT_VERSION}. Upgrade raytraits."
        )


@contextmanager
def plain_errors(path: Path) -> Iterator[Path]:
    """Turn an error in reading a stored file into a message that names the file."""
    remedy = "Restore it from a copy, or run its study again."
    try:
        yield path
    except UnicodeDecodeError:
        raise RaytraitsError(
            f"{path} cannot be read, because it was saved in another encoding than UTF-8. "
            f'{remedy} In Excel, save tables as "CSV UTF-8".'
        ) from None
    except FileNotFoundError:
        raise RaytraitsError(f"{path} is missing. {remedy}") from None
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip()
        raise RaytraitsError(f"{path} is incomplete or was edited: {cause}. {remedy}") from None
