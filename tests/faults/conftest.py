import shutil

import pytest

from tests.faults.harness import SETTINGS, Run
from tests.studies import write_study


@pytest.fixture(scope="session")
def study(isolated, tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), **SETTINGS)


@pytest.fixture(scope="session")
def reference(study):
    """The workspace of an undisturbed run."""
    Run(study, study.parent / "runs", "--cpus", 2).finish()
    return study.parent / "runs"


@pytest.fixture
def pretrained(reference, tmp_path):
    """A workspace in which only trials and refits are left to do."""
    cache = shutil.copytree(reference / "cache", tmp_path / "runs" / "cache")
    _, *others = sorted(cache.glob("fits/*/*"), key=lambda path: path.stat().st_mtime_ns)
    for path in others:
        path.unlink()
    return cache.parent
