"""A study that stores one of everything."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
import yaml
from safetensors import safe_open

import raytraits
from raytraits.reporting.methods import methods
from raytraits.results.format import FORMAT_VERSION
from raytraits.results.stored import OPTIONAL
from raytraits.study.dataset import Dataset
from raytraits.study.schema import Study
from tests.formats.archives import unpacked
from tests.studies import mlflow_runs

LAYOUT = Path(__file__).parents[1] / "formats" / f"layout-{FORMAT_VERSION}.txt"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    lab = unpacked("0.3", tmp_path_factory.mktemp("layout"))
    rows = pd.read_csv(lab / "ratings.csv").assign(lab="north")
    rows[(rows.rater < "marker-3") == (rows.hair == "long")].to_csv(lab / "ratings.csv")
    stated = yaml.safe_load((lab / "borrowing.yaml").read_text())
    stated["datasets"]["main"]["rater_groups"] = ["lab"]
    plain = {"encoder": "./tiny-siglip", "regimes": ["baseline"]}
    stated["models"] |= {"neural": plain | {"kind": "encoder", "head": "neural"}, "ensemble": {}}
    stated["models"] |= {"finetune": plain | {"top_blocks": 1}}
    stated |= {"repeats": 1, "trials": 3, "folds": 3}
    stated["datasets"]["main"]["where"] = {"hair": ["long", "short"]}
    (lab / "all.yaml").write_text(yaml.safe_dump(stated, sort_keys=False))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("raytraits.reporting.figures.plan_figures", lambda results: [])
        found = raytraits.tune(lab / "all.yaml", out=lab / "now")
        raytraits.explain(found.folder, arm="landmarks baseline")
        runs = len(mlflow_runs(lab / "now", "all")[1])
        raytraits.report(found.folder)
    assert len(mlflow_runs(lab / "now", "all")[1]) == runs
    return found


def keys_in(value, path=""):
    if isinstance(value, dict) and not path.endswith("fits_by_place"):
        return {key for name, own in value.items() for key in keys_in(own, f"{path}/{name}")}
    if isinstance(value, list) and value:
        return {key for own in value for key in keys_in(own, path)}
    return {path}


def layout_of(folder):
    """Every column, key and tensor that a later release will have to read."""
    found = {f"study file: {key}" for kind in (Study, Dataset) for key in kind.model_fields}
    for name in ("faces", "predictions", "trials", *OPTIONAL):
        columns = pd.read_csv(folder / f"{name}.csv").columns
        found |= {f"{name}.csv: {column}" for column in columns if "weight." not in column}
    found |= {f"raters.csv: {measure}" for measure in pd.read_csv(folder / "raters.csv").measure}
    for path in [*folder.glob("*.json"), folder / "models/index.json", folder / "study.yaml"]:
        keys = keys_in(yaml.safe_load(path.read_text()))
        # Which arms have a share in an ensemble depends on rounding.
        steady = (key for key in keys if not re.search(r"/files/|weight\.|^/tables/", key))
        found |= {f"{path.name}: {key}" for key in steady}
    for path in folder.glob("models/**/*.safetensors"):
        with safe_open(path, "numpy") as file:
            keys = keys_in(json.loads(file.metadata()["raytraits"]))
            keys |= {f"{name} {file.get_slice(name).get_dtype()}" for name in file.keys()}  # noqa: SIM118
        found |= {f"{path.parent.name}: {key}" for key in keys}
    return found


def test_what_is_stored_changes_only_with_the_format_version(results, tmp_path):
    (now := tmp_path / LAYOUT.name).write_text("\n".join(sorted(layout_of(results.folder))) + "\n")
    assert LAYOUT.exists() and now.read_text() == LAYOUT.read_text(), (
        f"What is stored has changed. Raise FORMAT_VERSION, add a migration, and add {now} to "
        f"{LAYOUT.parent} under the new number. Never edit the layout of a released format."
    )


def test_the_methods_say_what_each_arms_trials_varied_and_held_fixed(results):
    pattern = (
        r"For (\w+)(?: \((\w+)\))?, the search covered (.*?)\.(?: These .*?: (.*?)\.)?(?= [A-Z])"
    )
    said = {
        (model, regime): words for model, regime, *words in re.findall(pattern, methods(results))
    }
    for (model, regime), trials in results.trained_trials.groupby(["model", "regime"]):
        searched, fixed = said.get((model, regime)) or said[model, ""]
        for name, values in trials[results.study.setting_names].dropna(axis=1).items():
            words, value = name.replace("_", " "), values.iloc[0]
            assert (f"{words} (" in searched) == (values.nunique() > 1)
            if values.nunique() == 1 and value:
                assert f"{words} {value if isinstance(value, str) else format(value, 'g')}" in fixed
    assert "top layers (2 to 6)" in said["kernel", "baseline"][0]


def test_provenance_gives_an_encoder_one_precision(results):
    about = results.stored.provenance
    for model in ("kernel", "neural"):
        assert about["precision"][model] == about["models"][model]["reads"]["precision"]
