"""Finds an encoder's files, in a folder or on Hugging Face, and pins them by their digest."""

import fnmatch
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from raytraits.errors import RaytraitsError
from raytraits.files import digest, file_digest
from raytraits.models.readings import Encoder
from raytraits.terminal import harmless

CONFIGS = ("config.json", "preprocessor_config.json")
# No pickled weights and no code.
WEIGHTS = ("model*.safetensors", "model.safetensors.index.json")
MAX_IMAGE_SIZE = 1024


def pin_encoder(name: str, say: Callable[[str], None]) -> Encoder:
    """`name` is a name on Hugging Face or an absolute path."""
    folder = _locate(name, None, say)
    revision = None if Path(name).is_absolute() else folder.name
    return Encoder(name, revision, _digest(folder), read_preparation(folder)[0])


@cache
def folder_of(encoder: Encoder) -> Path:
    """Return the folder on this machine that has exactly the files that were pinned."""
    folder = _locate(
        encoder.name, encoder.revision, lambda text: print(harmless(text), file=sys.stderr)
    )
    if _digest(folder) != encoder.sha256:
        raise RaytraitsError(f"The encoder in {folder} is not the one that the study began with.")
    return folder


def read_preparation(folder: Path) -> tuple[int, list[float], list[float]]:
    """The side of the pictures that it expects, and the mean and spread of their channels."""
    file = folder / "preprocessor_config.json"
    try:
        stated = json.loads(file.read_bytes())
        size = (stated.get("do_center_crop", True) and stated.get("crop_size")) or stated["size"]
        side = int(size.get("height") or size["shortest_edge"] if isinstance(size, dict) else size)
        if not 8 <= side <= MAX_IMAGE_SIZE:
            raise ValueError(f"{side} is not between 8 and {MAX_IMAGE_SIZE} pixels")
        if not stated.get("do_normalize", True):
            return side, [0.0], [1.0]
        return side, [*map(float, stated["image_mean"])], [*map(float, stated["image_std"])]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RaytraitsError(f"{file} needs size, image_mean and image_std ({error}).") from None


def _locate(name: str, revision: str | None, say: Callable[[str], None]) -> Path:
    folder = Path(name) if Path(name).is_absolute() else _from_hub(name, revision, say)
    if not folder.is_dir():
        raise RaytraitsError(f"The encoder's folder {folder} is not on this machine.")
    if lacking := _lacking(folder):
        raise RaytraitsError(
            f"The encoder {name} has no {lacking[0]}. It must be an image model for transformers, "
            "with safetensors weights."
        )
    return folder


def _from_hub(name: str, revision: str | None, say: Callable[[str], None]) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    # Each file is asked for by name, since a mirror may serve files but no list of them.
    def fetch(file: str, at: str | None, offline: bool = False) -> Path:
        return Path(hf_hub_download(name, file, revision=at, local_files_only=offline))

    def download() -> Path:
        commit = (folder := fetch(CONFIGS[0], revision).parent).name
        with suppress(RemoteEntryNotFoundError):  # the caller says what is lacking
            fetch(CONFIGS[1], commit)
            try:
                fetch("model.safetensors", commit)
            except RemoteEntryNotFoundError:
                parts = json.loads(fetch(WEIGHTS[1], commit).read_bytes())["weight_map"].values()
                for part in fnmatch.filter(set(parts), WEIGHTS[0]):
                    fetch(part, commit)
        return folder

    # A copy that is here already costs no request, and does not change under a study.
    with suppress(OSError, ValueError):
        if not _lacking(folder := fetch(CONFIGS[0], revision, offline=True).parent):
            return folder
    say(f"Downloading the encoder {name} from Hugging Face. Its licence is on its page there.")
    try:
        return download()
    except Exception as error:  # each HTTP library has errors of its own
        raise RaytraitsError(
            f"The encoder {name} is no folder, and could not be downloaded from Hugging Face. "
            "Check its spelling, as OWNER/NAME, and the network: "
            f"{' '.join(str(error).split())[:300]}"
        ) from None


def _lacking(folder: Path) -> list[str]:
    if absent := [one for one in (*CONFIGS, WEIGHTS[0]) if not any(folder.glob(one))]:
        return absent
    # Either file can point transformers at other weights, which the digest would not cover.
    try:
        named = [json.loads((folder / CONFIGS[0]).read_bytes()).get("transformers_weights")]
        for index in folder.glob(WEIGHTS[1]):
            named += json.loads(index.read_bytes())["weight_map"].values()
    except (ValueError, KeyError, TypeError, AttributeError):
        return [f"readable {CONFIGS[0]} or {WEIGHTS[1]}"]
    present = [file.name for file in folder.glob(WEIGHTS[0])]
    return [f"{WEIGHTS[0]} for {name}" for name in named if name and name not in present]


def _digest(folder: Path) -> str:
    files = sorted(file for pattern in (*CONFIGS, *WEIGHTS) for file in folder.glob(pattern))
    return digest([file_digest(file) for file in files])
