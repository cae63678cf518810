import subprocess
import sys

import pytest
import yaml

from raytraits import RaytraitsError
from raytraits.study.reading import dump_study, load_study

SETS = {
    "toy": {"drawn": {"people": 9}, "scale": [1, 7], "traits": ["a"]},
    "more": {"drawn": {"people": 9}, "scale": [1, 7], "traits": ["a"]},
}
REGIMES = {"baseline": [], "serial": ["more"]}


@pytest.fixture
def load(tmp_path):
    def written(overrides=None, **keys):
        content = {"target": "toy", "datasets": SETS} | keys
        (tmp_path / "s.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
        return load_study(tmp_path / "s.yaml", overrides=overrides)[1]

    return written


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"models": ["encodr"]}, "nearest valid one is 'encoder'"),
        ({"models": {"cnn": {"regimes": ["baseline"]}}, "regimes": REGIMES}, "no model runs it"),
        ({"models": {"cnn": {"regimes": ["basline"]}}}, "nearest valid one is 'baseline'"),
        ({"models": {"cnn": {"head": "ridge"}}}, "head does nothing"),
        ({"models": {"encoder": {"hidden_units": 5}}}, "does nothing for the kernel head"),
        ({"models": {"encoder": {"training": {"epochs": 5}}}}, "has no epochs"),
        ({"models": {"cnn": {"epochs": 2}}}, "write training: {epochs: 2}"),
        ({"models": {"cnn": {"hidden_units": 2}}}, "as cnn: {hidden_units: 2}"),
        ({"models": {"landmarks": {"regime": "a"}}}, r"\(of: regimes, training, space\)"),
        ({"models": ["facebook/dinov2-small"]}, "name an encoder as in"),
        ({"models": {"encoder": {"head": "ridge", "space": {"gamma": [1, 2]}}}}, "unknown key"),
        ({"models": {"encoder": {"space": {"top_layers": [1, 9]}}}}, "nearest valid value is 6"),
        ({"models": {"encoder": {"head": "neural", "training": {"augmentation": 1}}}}, "nothing"),
        ({"models": {"finetune": {"top_blocks": 0}}}, "top_blocks"),
        ({"models": ["encoder"], "training": {"epochs": 5}}, "training: does nothing"),
        ({"models": ["finetune"], "cnn": {"image_size": 32}}, "cnn: does nothing"),
        (
            {"models": ["encoder"], "regimes": {"a": {"regression": {"epochs": 2}}}},
            "its epochs does",
        ),
        (
            {"models": ["finetune"], "regimes": {"a": {"regression": {"frozen_layers": 1}}}},
            "nothing",
        ),
        ({"models": ["ensemble"]}, "needs other models"),
        ({"models": ["cnn", "ensemble"]}, "at least two arms"),
        ({"models": ["cnn", "landmarks", "ensemble"], "trials": 0}, "needs validation faces"),
        ({"models": {"cnn": None, "ensemble": {"of": ["cnm"]}}}, "nearest valid one is 'cnn'"),
        ({"models": {"selected": {"kind": "cnn"}}}, "name is taken"),
        ({"cnn": {"image_size": 12}}, "at least 16"),
    ],
)
def test_what_means_nothing_is_refused(load, keys, message):
    with pytest.raises(RaytraitsError, match=message):
        load(**keys)


def test_each_model_gets_its_own_regimes_settings_and_space(load):
    models = {
        "head": {"kind": "encoder", "head": "neural", "training": {"epochs": "7"}},
        "encoder": {"regimes": "baseline", "space": {"gamma": {"low": "0.5", "high": 2}}},
        "ensemble": {"of": ["head"]},
    }
    study = load(models=models, regimes=REGIMES, training={"epochs": 3, "dropout": 0.4})
    head, serial, kernel, ensemble = study.arms
    assert (str(kernel), str(ensemble)) == ("encoder-regression-baseline", "ensemble-regression")
    assert (study.members(ensemble), study.trained_on(ensemble)) == (
        [head, serial],
        ["toy", "more"],
    )
    settings = study.settings(head)
    assert (settings.epochs, settings.dropout, settings.augmentation) == (7, 0.4, 0)
    assert "augmentation" not in study.searched(head) and "dropout" in study.searched(head)
    assert [(name, span.high) for name, span in study.searched(kernel).items()] == [("gamma", 2.0)]


@pytest.mark.parametrize("models", [["encoder"], ["cnn", "finetune", "landmarks", "ensemble"]])
def test_a_resolved_study_reads_back_the_same(load, tmp_path, models):
    (tmp_path / "again.yaml").write_text(text := dump_study(load(models=models)))
    assert dump_study(load_study(tmp_path / "again.yaml")[1]) == text


def test_an_encoder_is_a_folder_beside_the_study_or_else_a_name(load, tmp_path):
    (tmp_path / "own").mkdir()
    for given, found in (("own", tmp_path / "own"), ("./gone", tmp_path / "gone"), ("a/b", "a/b")):
        study = load({"models.encoder.encoder": given}, models=["encoder"])
        assert study.kind("encoder").encoder == str(found)


def test_overrides_add_and_remove_models(load):
    changes = {"models.landmarks": {}, "models.cnn": None, "training": None}
    assert list(load(changes, training={"epochs": 2}).models) == ["landmarks"]


def test_reading_a_study_with_every_kind_imports_neither_pytorch_nor_ray():
    code = """
import sys
from raytraits.models.registry import KINDS
from tests.studies import plain_study
study = plain_study(models=list(KINDS))
assert [study.searched(arm) for arm in study.trained_arms]
assert not {"torch", "ray"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
