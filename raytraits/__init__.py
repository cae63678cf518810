"""Compares ways of training a model that predicts what raters perceive in a face.

It says nothing about anyone's character.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raytraits.errors import RaytraitsError

if TYPE_CHECKING:
    from raytraits.commands.cache import CacheUsage, cache
    from raytraits.commands.check import CheckResult, check
    from raytraits.commands.evaluate import evaluate
    from raytraits.commands.explain import explain
    from raytraits.commands.fetch import fetch
    from raytraits.commands.init import InitResult, init
    from raytraits.commands.predict import predict
    from raytraits.commands.report import report
    from raytraits.commands.tune import tune
    from raytraits.commands.ui import ui
    from raytraits.inference.evaluation import Evaluation
    from raytraits.results.explanation import Explanation
    from raytraits.results.summary import Results

__all__ = ["CacheUsage", "CheckResult", "Evaluation", "InitResult", "RaytraitsError", "Results"]
__all__ += ["cache", "check", "evaluate", "fetch", "init", "predict", "report", "tune", "ui"]
__all__ += ["Explanation", "explain"]

_COMMAND_OF_TYPE = {
    "CacheUsage": "cache",
    "CheckResult": "check",
    "Evaluation": "evaluate",
    "Explanation": "explain",
    "InitResult": "init",
    "Results": "report",
}


def __getattr__(name: str) -> Any:
    """Import a command on first use, so that --help is quick and models/ works without Ray."""
    if name not in __all__:
        raise AttributeError(f"module 'raytraits' has no attribute {name!r}")
    return getattr(import_module(f"raytraits.commands.{_COMMAND_OF_TYPE.get(name, name)}"), name)
