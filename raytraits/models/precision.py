"""Chooses between float32 and half precision, which is several times as fast where it is native."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Literal

from raytraits.errors import RaytraitsError

Precision = Literal["float32", "bfloat16", "float16"]
VARIABLE = "RAYTRAITS_PRECISION"


def cpu_precision() -> Precision:
    match os.environ.get(VARIABLE) or ("bfloat16" if _has_bfloat16() else "float32"):
        case "float32" | "bfloat16" as precision:
            return precision
    raise RaytraitsError(f"{VARIABLE} must be float32 or bfloat16.")


def gpu_precision() -> Precision:
    """That of a frozen encoder. Every card has float16, whereas a T4 lacks bfloat16."""
    return "float32" if os.environ.get(VARIABLE) == "float32" else "float16"


@cache
def _has_bfloat16() -> bool:
    """Asking PyTorch would make even a finished study import it."""
    flags = Path("/proc/cpuinfo")
    return flags.exists() and bool(re.search(r"\b(avx512|amx)_bf16\b", flags.read_text()))
