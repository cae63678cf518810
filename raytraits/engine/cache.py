"""Stores whatever is computed under a key made of its inputs. Only the driver uses it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from raytraits.files import atomically
from raytraits.learn.fit import Arrays

CHECKSUM_BYTES = 32
RECORD = "__record__"


@dataclass(frozen=True)
class Cache:
    """An entry is a SHA-256 followed by the safetensors that it covers."""

    root: Path

    def path(self, kind: str, key: str) -> Path:
        return self.root / kind / key[:2] / key

    def read(self, kind: str, key: str) -> tuple[dict[str, Any], Arrays] | None:
        """The record and arrays, or None if the entry is missing or damaged."""
        try:
            content = self.path(kind, key).read_bytes()
        except FileNotFoundError:
            return None
        checksum, payload = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if checksum != _checksum(key, payload):
            return None
        arrays = load(payload)
        return json.loads(arrays.pop(RECORD).tobytes()), arrays

    def write(self, kind: str, key: str, record: dict[str, Any], arrays: Arrays) -> None:
        payload = save({RECORD: np.frombuffer(json.dumps(record).encode(), np.uint8), **arrays})
        with atomically(self.path(kind, key)) as scratch:
            scratch.write_bytes(_checksum(key, payload) + payload)

    def remove(self, kind: str, key: str) -> None:
        self.path(kind, key).unlink(missing_ok=True)


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()
