"""A destination that cannot be written is refused by name, before any work."""

import shutil

import pytest

import raytraits
from raytraits.inference.predictor import Predictor
from tests.formats.archives import copy_encoders, unpacked


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = unpacked("0.3", tmp_path_factory.mktemp("lab"))
    copy_encoders(folder, folder / "runs/borrowing/models")
    return folder


COMMANDS = {
    "tune": lambda lab, to: raytraits.tune(lab / "borrowing.yaml", out=to),
    "check": lambda lab, to: raytraits.check(lab / "borrowing.yaml", out=to),
    "explain": lambda lab, to: raytraits.explain(lab / "runs/borrowing", out=to),
    "predict": lambda lab, to: raytraits.predict(
        lab / "runs/borrowing", lab / "new", output=to / "a"
    ),
    "evaluate": lambda lab, to: raytraits.evaluate(
        lab / "runs/borrowing", lab / "borrowing.yaml", out=to
    ),
}


@pytest.fixture(autouse=True)
def no_work(monkeypatch):
    monkeypatch.setattr(Predictor, "rate", lambda *_: pytest.fail("photos were rated"))
    monkeypatch.setattr("raytraits.runtime.compute.Compute.start", lambda _: pytest.fail("Ray"))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_place_that_cannot_be_written(lab, command):
    with pytest.raises(
        raytraits.RaytraitsError, match=r"written to \S+expected\.csv/out.*: not a dir"
    ):
        COMMANDS[command](lab, lab / "expected.csv" / "out")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk(lab, command, tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    with pytest.raises(raytraits.RaytraitsError, match=r"written to \S+: its disk is full"):
        COMMANDS[command](lab, tmp_path / "out")


def test_evaluate_refuses_shared_ids_before_it_rates_a_photo(lab, tmp_path):
    with pytest.raises(raytraits.RaytraitsError, match="24 left out: main has this person id"):
        COMMANDS["evaluate"](lab, tmp_path)
