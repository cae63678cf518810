"""Compares ways of training a model that predicts what raters perceive in a face.

It says nothing about anyone's character.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raytraits.errors import RaytraitsError

if TYPE_CHECKING:
    from raytraits.data.download import fetch
    from raytraits.data.guessing import init
    from raytraits.engine.checking import check
    from raytraits.engine.evaluating import evaluate
    from raytraits.engine.tuning import tune
    from raytraits.engine.upkeep import cache
    from raytraits.inference.rating import predict
    from raytraits.tracking.server import ui
    from raytraits.writeup.reporting import report

__all__ = [
    "RaytraitsError",
    "cache",
    "check",
    "evaluate",
    "fetch",
    "init",
    "predict",
    "report",
    "tune",
    "ui",
]

# Imported on first use, so that --help is quick and learn/ works without Ray.
_HOMES = {
    "cache": "raytraits.engine.upkeep",
    "check": "raytraits.engine.checking",
    "evaluate": "raytraits.engine.evaluating",
    "fetch": "raytraits.data.download",
    "init": "raytraits.data.guessing",
    "predict": "raytraits.inference.rating",
    "report": "raytraits.writeup.reporting",
    "tune": "raytraits.engine.tuning",
    "ui": "raytraits.tracking.server",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'raytraits' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
