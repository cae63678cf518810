import pytest

from raytraits import RaytraitsError
from raytraits.study.reading import dump_study, load_study, parse_override
from raytraits.study.schema import Study
from tests.studies import SHIPPED

MINIMAL = """\
target: faces
datasets:
  faces:
    images: photos
    ratings: ratings.csv
    image_column: no
    one_photo_per_person: true
    scale: [0, 100]
    traits: {warmth: 007}
"""


def load(*assignments, study="demo"):
    return load_study(study, overrides=dict(map(parse_override, assignments)))[1]


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.yaml").write_text(MINIMAL)
    return tmp_path / "mine.yaml"


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("trails=3", ["trails: 3", "nearest valid one is 'trials'"]),
        ("training.learningrate=0.1", ["training", "learningrate: 0.1", "is 'learning_rate'"]),
        ("pretraining.worker=2", ["worker: 2", "is 'workers'"]),
        ("cnn.size=2", ["size: 2", "is 'image_size'"]),
        ("datasets.lab.scal=[1, 2]", ["datasets.lab", "is 'scale'"]),
        ("training.optimizer=adamm", ["training.optimizer", "'adamm'", "is 'adam'"]),
        ("tasks=[regresion]", ["tasks", "'regresion'", "is 'regression'"]),
        ("tasks=regression", ["tasks", "[regression]"]),
        ("folds=1", ["folds: 1", "nearest valid value is 2"]),
        ("folds=4.6", ["folds", "'4.6'", "nearest valid value is 5"]),
        ("pruning=flase", ["pruning", "is 'false'"]),
        ("tasks=[]", ["tasks", "is empty"]),
        ("folds=true", ["folds", "'true' is not a whole number"]),
        ("training.dropout=0,3", ["'0,3'", "nearest valid value is 0.3"]),
        ("training.dropout=1.5", ["training.dropout: 1.5", "nearest valid value is 0.95"]),
        ("training.learning_rate=inf", ["training.learning_rate", "finite"]),
        ("target=portrait", ["target", "'portrait'", "is 'portraits'"]),
        ("regimes.serial=[galery]", ["regimes.serial", "'galery'", "is 'gallery'"]),
        ("regimes.serial=[portraits]", ["regimes.serial", "leak"]),
        ("regimes.serial=[[lab, tagged]]", ["mixes traits and attributes"]),
        ("regimes.selected=[]", ["regimes.selected", "taken"]),
        ("regimes={../x: []}", ["'../x'", "nearest valid one"]),
        ("space.droput={low: 0, high: 1}", ["space", "droput", "is 'dropout'"]),
        ("space.dropout.high=2", ["space", "dropout: 2", "nearest valid value is 0.95"]),
        ("space.dropout.log=true", ["dropout", "above 0"]),
        ("space.dropout.low=0.9", ["dropout", "0.9 is above"]),
        ("space.optimizer=[adam, sdg]", ["optimizer", "'sdg'", "is 'sgd'"]),
        ("space={}", ["space", "all be the same"]),
        ("datasets.lab.scale=[5, 1]", ["datasets.lab", "low to high"]),
        ("datasets.lab.traits={status: dominance}", ["'status' cannot name a trait"]),
        ("regimes={transfer: null}", ["regimes.transfer", "[]"]),
        ("datasets.lab.traits={a: ' '}", ["datasets.lab.traits.a"]),
        ("regimes.serial=[{datasets: lab, pretraining: {epoch: 1}}]", ["is 'epochs'"]),
        ("regimes.baseline={regression: {dropout: 2}}", ["dropout: 2", "value is 0.95"]),
        ("regimes.baseline={tasks: [classification]}", ["regimes.baseline", "none of its tasks"]),
        ("datasets.lab={layout: kdfe, root: x}", ["datasets.lab", "is 'kdef'"]),
        ("datasets.lab={layout: kdef, root: x}", ["datasets.lab", "comes separately"]),
        ("datasets.lab.trait_column=x", ["trait_column needs rating_column"]),
        ("datasets.lab.rated=people", ["rated: people needs"]),
        ("folds.x=1", ["folds holds no keys"]),
        ("folds", ["KEY=VALUE"]),
    ],
)
def test_refusals_name_the_key_the_value_and_the_nearest_valid_one(assignment, expected):
    with pytest.raises(RaytraitsError) as refusal:
        load(assignment)
    for part in expected:
        assert part in str(refusal.value)


def test_a_target_must_say_who_is_pictured(file):
    with pytest.raises(RaytraitsError, match="must say who is pictured"):
        load("datasets.faces.one_photo_per_person=false", study=file)


def test_names_stay_text_and_exponents_are_numbers(file):
    study = load("training.learning_rate=1e-5", study=file)
    faces = study.datasets["faces"]
    assert (faces.image_column, faces.traits, study.training.learning_rate) == (
        "no",
        {"warmth": "007"},
        1e-5,
    )


def test_paths_start_from_the_study_file_unless_data_is_given(file, tmp_path):
    assert load_study(file)[1].datasets["faces"].images == f"{tmp_path}/photos"
    assert load_study(file, tmp_path / "x")[1].datasets["faces"].images == f"{tmp_path}/x/photos"


@pytest.mark.parametrize("name", ["demo", "omi", "paper", "paper-tuned"])
def test_a_resolved_study_reads_back_the_same(name, tmp_path):
    study = load(study=name)
    (tmp_path / "study.yaml").write_text(dump_study(study))
    assert load(study=tmp_path / "study.yaml") == study
    searched = {"learning_rate", "batch_size", "optimizer", "weight_decay", "dropout"}
    assert set(study.space) == searched | {"augmentation", "frozen_layers"}


@pytest.mark.parametrize("name", SHIPPED)
def test_every_shipped_study_is_stored_with_the_plan_that_it_had(name, tmp_path):
    study = load(study=name)
    (tmp_path / "study.yaml").write_text(text := dump_study(study))
    stored = load(study=tmp_path / "study.yaml")
    assert stored.arms == study.arms and dump_study(stored) == text
    for arm in study.trained_arms:
        for part in (Study.settings, Study.searched, Study.stages):
            assert part(stored, arm) == part(study, arm)
        assert stored.kind(arm.model) == study.kind(arm.model)


def test_overrides_can_remove_a_regime_and_edit_the_default_space(file):
    assert list(load("regimes.serial=null").regimes) == ["baseline", "transfer", "parallel"]
    space = load("space.dropout.high=0.2", study=file).space
    assert (len(space), space["dropout"].high) == (7, 0.2)


def test_a_regime_that_is_added_joins_the_default_one():
    assert list(load("regimes.other=[]", study="omi-best").regimes) == ["baseline", "other"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_study(file, encoding):
    clean = load(study=file)
    file.write_text(MINIMAL, encoding=encoding, newline="\r\n")
    assert load(study=file) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MINIMAL + "target: other\n", "line 10 repeats the key 'target'"),
        (MINIMAL + "seed: !!python/name:os.getpid\n", "not valid YAML"),
        (MINIMAL + "seed: &loop [*loop]\n", "nested deeper"),
        (MINIMAL.replace("    images", "\timages"), "line 4"),
        ("", "not a study file"),
    ],
)
def test_broken_yaml_is_refused_with_the_cause(file, text, cause):
    file.write_text(text)
    with pytest.raises(RaytraitsError, match=cause):
        load_study(file)


def test_an_unknown_study_suggests_a_shipped_one():
    with pytest.raises(RaytraitsError, match="nearest valid one is 'omi'"):
        load_study("omni")


def test_a_no_break_space_is_named_as_the_cause(tmp_path):
    (tmp_path / "s.yaml").write_text("target:\u00a0main\ndatasets:\n", "utf-8")
    with pytest.raises(RaytraitsError, match="holds no-break spaces"):
        load_study(tmp_path / "s.yaml")
