"""How an explanation is stored, and put into words."""

from dataclasses import replace
from math import nan
from pathlib import Path

import pandas as pd
import pytest

from raytraits.errors import RaytraitsError
from raytraits.own_files import updating
from raytraits.reporting.averages import make_up
from raytraits.results.explanation import FILE, SENSITIVE, Explanation, write_explanation


def answer(cues, low=0.3, subgroups=()):
    usual = {"trait": "Trust", "kind": "measure", "value": 0.5, "p_adjusted": 0, "clear": True}
    scores = pd.DataFrame(
        {"name": ["model", "whole face", "attributes"], "value": [0.5, 0.4, 0.45]}
    )
    scores = scores.assign(trait="Trust", low=low, high=0.6)
    cues = pd.DataFrame([usual | cue for cue in cues])
    about = {"subgroups": list(subgroups), "sensitive": SENSITIVE}
    return Explanation(Path(), cues, scores, about).answer["Trust"]


def test_the_traits_own_attribute_is_left_out_and_no_share_is_claimed():
    words = answer([{"kind": "attribute", "name": name} for name in ("trustworthy", "happy")])
    assert "study's model has an R² of 0.50 [0.30, 0.60]" in words and "%" not in words
    assert "other predicted attributes, the ratings go most with perceived happy (r" in words
    assert "alone reach an R² of 0.45 [0.30, 0.60], beside the model's 0.50." in words


@pytest.mark.parametrize("name", ["gay", "godly", "black", "liberal", "skin-color"])
def test_a_sensitive_attribute_is_not_named_and_no_weaker_one_is_called_the_strongest(name):
    usual = {"kind": "attribute", "within": 0.1, "within_low": 0, "within_high": 0.2}
    cues = [usual | {"name": name, "value": 0.9}, usual | {"name": "happy"}]
    words = answer(cues, subgroups=["sex"])
    assert name not in words and "go clearly with perceived happy (r = 0.50)." in words
    assert name not in answer(cues[:1], subgroups=["sex"])


def test_no_finding_is_told_from_no_prediction_and_from_no_test():
    cue = {"name": "jaw width", "clear": False}
    assert "even from the whole face" in answer([cue], low=-0.1)
    assert "even from the whole face" not in answer([cue])
    assert "no test was possible" in answer([cue | {"p_adjusted": nan}])


def test_an_average_has_its_make_up():
    assert list(make_up(pd.DataFrame({"sex": [*"mff"]}))) == ["sex: f (2), m (1)"]


def test_new_findings_leave_no_page_of_old_ones_and_replace_no_edited_file(tmp_path):
    first = Explanation(tmp_path, pd.DataFrame(), pd.DataFrame(), {"arm": "a"})
    write_explanation(first, "faces.html")
    with updating(tmp_path, print) as draft:
        (draft / "faces.html").write_text("a")
    write_explanation(first, "faces.html")
    assert (tmp_path / "faces.html").exists()
    write_explanation(replace(first, about={"arm": "b"}), "faces.html")
    assert not (tmp_path / "faces.html").exists()
    (tmp_path / FILE).write_text("{}")
    with pytest.raises(RaytraitsError, match="was edited"):
        write_explanation(first, "faces.html")
