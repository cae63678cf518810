import re

import pandas as pd
import pytest
import yaml

import raytraits
from raytraits import RaytraitsError
from raytraits.data.ratings.labels import read_labels
from raytraits.study.reading import load_study
from tests.corpora import Studio, joined, write_kdef

NAMES = ["anna", "bea", "carl", "dora", "emil", "finn"]


def read(starter):
    """As its user would, after taking the first candidate for each open question."""
    if not starter.complete:
        with pytest.raises(RaytraitsError, match="you must choose them"):
            load_study(starter.file)
        first = r"(YOU MUST.*\n(?:    #   .*\n)?)((?:    # \w+: .*\n)+)"
        chosen = re.sub(
            first, lambda found: found[1] + found[2].replace("    # ", "    "), starter.text
        )
        starter.file.write_text(chosen)
    dataset = next(iter(load_study(starter.file)[1].datasets.values()))
    faces = joined(read_labels("set", dataset))
    return dataset, faces[faces.reason == ""]


def open_keys(starter):
    """The first key of each open question."""
    dataset = next(iter(yaml.safe_load(starter.text)["datasets"].values()))
    return [keys.split()[0] for keys in dataset.get("must_choose", [])]


@pytest.fixture
def init(tmp_path):
    def init(photos, table, name="t.csv", **answers):
        for photo in photos:
            (tmp_path / "photos" / photo).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "photos" / photo).touch()
        table(tmp_path / name) if callable(table) else (tmp_path / name).write_text(table)
        return raytraits.init(
            tmp_path / "photos", tmp_path / name, output=tmp_path / "s.yaml", **answers
        )

    return init


def rows(header, row, names=NAMES):
    return "\n".join([header, *(row.format(name, 1 + i % 7) for i, name in enumerate(names))])


@pytest.mark.parametrize(
    "table",
    [
        rows("file,Trust", "{}.jpg,{}"),
        rows("My study\n\nage;file;Trust", "3{1};{0};{1},0"),
        rows("Ratings,,\nfile,Trust,note", "{},{},"),
        rows("", "{}.jpg {}"),
        rows("file,trust_sd,trust_mean,date,notes", "{0},1,{1},2021-03-0{1},") + "blurry",
        rows("R1,R2,R3\nfile,sex,trust\nname,m/f,1-7", "{},f,{}"),
        rows("file,trust", "{},{}") + "\nnobody,99",
        rows("file,rater1,rater2,rater3,rater4", "{0},{1},{1},,{1}").replace("2,2,,2", "1,2,,3"),
        ",".join(["rater", *(f"{name}.jpg" for name in NAMES)]) + "\na,1,1,3,4,5,6\nb,1,3,3,4,5,6",
    ],
)
def test_one_photo_per_person_is_never_assumed(init, table):
    starter = init([f"{name}.jpg" for name in NAMES], table, scale=(1, 7))
    assert open_keys(starter)[-1] == "one_photo_per_person"
    dataset, faces = read(starter)
    assert list(faces[next(iter(dataset.traits))]) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("shape", ["{0}_{1}.jpg", "{1}-{0}.png", "{0}/{1}.jpg", "{1}/{0}.jpg"])
def test_a_part_that_names_repeat_is_proposed_as_the_person(init, shape):
    photos = [shape.format(name, mood) for name in NAMES for mood in ("sad", "glad")]
    _, faces = read(init(photos, rows("photo,warmth", "{},{}", photos)))
    assert sorted(faces.person) == sorted(NAMES * 2)


@pytest.mark.parametrize("shape", ["{}/{:02}.jpg", "{}_{:04}.jpg"])
def test_where_a_number_may_count_photos_the_user_must_choose(init, shape):
    photos = [shape.format(name, frame) for name in NAMES for frame in range(30)]
    starter = init(photos, rows("photo,warmth", "{},{}", photos))
    assert not starter.complete and re.search("6 people, by .*: anna is in anna", starter.text)


NUMBERED = [f"{number}.jpg" for number in range(1, 13)]
SHUFFLED = [f"{row},{13 - row},{1 + (13 - row) % 7}" for row in range(1, 13)]


@pytest.mark.parametrize("header", [",stimulus,trust", "trial,item,trust", ",number,trust"])
def test_a_row_counter_is_not_taken_for_the_photos_names(init, header):
    _, faces = read(init(NUMBERED, "\n".join([header, *SHUFFLED[:-1]]), scale=(1, 7)))
    assert list(faces.trustworthiness) == [1 + int(image[:-4]) % 7 for image in faces.image]


def test_a_column_called_id_may_number_the_raters(init):
    table = [f"{13 - row},{1 + row % 7}" for row in range(1, 13)]
    assert open_keys(init(NUMBERED, "\n".join(["id,trust", *table])))[0] == "image_column"


def test_a_table_without_ratings_is_refused(init):
    for answers in ({}, {"image_column": "file"}):
        with pytest.raises(RaytraitsError, match="holds ratings of the photos"):
            init(PHOTOS, rows("file,note", "{0},about {0}"), **answers)


def test_between_two_columns_that_fit_the_user_must_choose(init):
    table = [f"{1 + 5 * row % 12},{row},{1 + row % 7}" for row in range(12, 0, -1)]
    starter = init(NUMBERED, "\n".join(["a,b,trust", *table]))
    assert "# image_column: a" in starter.text and "# image_column: b" in starter.text


def test_a_surveys_columns_name_their_traits(init):
    columns = [f"{number}_{trait}" for trait in ("dom", "trust") for number in range(1, 13)]
    lines = [["id", *columns], ["Who?", *["How?"] * 24], ["a", *(1 + n % 7 for n in range(24))]]
    other = ["b", 1, 7, *lines[-1][3:-1], 7]
    table = "\n".join(",".join(map(str, line)) for line in [*lines, other])
    _, faces = read(init(NUMBERED, table, "trust.csv", scale=(1, 7)))
    assert faces[["image", "dominance", "trustworthiness"]].iloc[0].tolist() == ["1.jpg", 1, 6]


def test_a_column_of_people_is_proposed_and_a_workbooks_sheet_is_found(init):
    def write(path):
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About", index=False)
            table = {"Image": range(101, 113), "Model": NAMES * 2, "Dominant": [1.5, 6.5] * 6}
            pd.DataFrame(table).to_excel(book, sheet_name="Means", index=False, startrow=2)

    dataset, faces = read(init([f"{n}.jpg" for n in range(101, 113)], write, "t.xlsx"))
    assert (dataset.sheet, dataset.traits) == ("Means", {"dominance": "Dominant"})
    assert list(faces.person) == NAMES * 2


def test_kdefs_sessions_are_not_taken_for_different_people(tmp_path):
    write_kdef(tmp_path, Studio(empty=True))
    files = tmp_path / "KDEF", tmp_path / "kdef-ratings.csv"
    assert read(raytraits.init(*files, output=tmp_path / "s.yaml"))[1].person.nunique() == 10


def test_odd_column_names_stay_text_and_no_file_is_replaced(init):
    header = 'file,"a: b\nfolds: 2 #",[no]'
    starter = init([f"{name}.jpg" for name in NAMES], rows(header, "{0},{1},{1}"))
    assert list(read(starter)[0].traits.values()) == ["a: b\nfolds: 2 #"]
    assert load_study(starter.file)[1].folds == 5
    with pytest.raises(RaytraitsError, match="exists already"):
        init([], "")


def test_text_among_ratings_is_not_passed_over(init):
    table = rows("file,trust,dom", "{0},{1},{1}").replace("bea,2", "bea,high")
    assert "# answers: {high: '?'}" in init([f"{n}.jpg" for n in NAMES], table).text


@pytest.mark.parametrize(
    ("photos", "ratings", "counts", "scale", "traits"),
    [
        ("omi/images", "omi/attribute_means.csv", (1004, 1004), (0, 100), 3),
        ("omi/images", "omi/attribute_ratings.zip", (1004, 1004), (0, 100), 3),
        ("london", "london/london_faces_ratings.csv", (102, 102), (1, 7), 1),
        ("3dsk/images", "3dsk/avg_3dsk_info.csv", (100, 100), (1, 7), 3),
        ("amfd/images", "amfd/AMFD_norms.csv", (219, 110), (1, 7), 3),
        ("3dsk", "3dsk/raw_3dsk_info.csv", (100, 100), (1, 7), 3),
    ],
)
def test_the_published_sets(real_data, tmp_path, photos, ratings, counts, scale, traits):
    starter = raytraits.init(real_data / photos, real_data / ratings, output=tmp_path / "s.yaml")
    dataset, faces = read(starter)
    assert not starter.complete
    assert load_study(starter.file)[1].repeats == (1 if "omi" in photos else 3)
    assert (len(faces), faces.person.nunique()) == counts
    assert (dataset.scale, len(dataset.traits)) == (scale, traits)


@pytest.mark.parametrize(
    ("header", "column"), [("rater_id", "rater_id"), ("Subject", "Subject"), ("trial", None)]
)
def test_a_column_that_plainly_names_raters_is_written_and_is_no_trait(init, header, column):
    ratings = [f"{name},{by},{1 + (i + by) % 7}" for i, name in enumerate(NAMES) for by in (1, 2)]
    starter = init([f"{name}.jpg" for name in NAMES], "\n".join([f"file,{header},warm", *ratings]))
    dataset, _ = read(starter)
    assert (dataset.rater_column, list(dataset.traits)) == (column, ["warmth"])


def test_a_trait_is_written_in_its_commonest_spelling_and_others_are_not_listed(init):
    traits = ["Dominant ", "attractiv", "", *["dominant", "attractive", "warm"] * 12]
    ratings = [f"{NAMES[i // 3 % 6]},{trait},{1 + i % 7}" for i, trait in enumerate(traits)]
    starter = init([f"{name}.jpg" for name in NAMES], "\n".join(["file,trait,rating", *ratings]))
    assert "traits: {attractiveness: attractive, dominance: dominant}" in starter.text
    assert "It also has: warm.\n" in starter.text


PHOTOS = [f"{name}.jpg" for name in NAMES]


@pytest.mark.parametrize(
    ("column", "trait"),
    [
        *(
            (name, "trustworthiness")
            for name in ("trust", "Trustworthy", "Trust_mean", "MeanTrust")
        ),
        ("Attract_mean", "attractiveness"),
        ("dom_slider.response", "dominance"),
        ("Memorability", "memorable"),
        ("happiness_rating", "happy"),
    ],
)
def test_a_trait_gets_the_name_that_omi_has_for_it(init, column, trait):
    assert read(init(PHOTOS, rows(f"file,{column}", "{},{}")))[0].traits == {trait: column}


@pytest.mark.parametrize(
    "columns", ["untrustworthy,x", "trust_r,trust_n", "trust1,trust2", "correct,rt", "Q1,Q2"]
)
def test_ratings_that_no_name_proves_are_left_open(init, columns):
    assert "traits" in open_keys(init(PHOTOS, rows(f"file,{columns}", "{0},{1},{1}")))


def test_a_count_is_never_the_trait_and_gives_the_ceiling_with_the_sd(init):
    table = rows("file,N,Trust_sd,Trust_mean,Trust_rt", "{0},4{1},1.5,{1},9{1}")
    _, faces = read(init(PHOTOS, table, scale=(0, 12)))
    assert list(faces.filter(like="trust").iloc[1]) == [2, 42, 1.5**2]


@pytest.mark.parametrize(("low", "high"), [(0, 6), (1, 7)])
def test_a_scale_is_proposed_but_never_assumed(init, low, high, raters=99):
    table = [
        f"{name},{by},{low + (i + by) % 7}" for i, name in enumerate(NAMES) for by in range(raters)
    ]
    starter = init(PHOTOS, "\n".join(["file,rater,trust", *table]))
    assert ("scale" in open_keys(starter), read(starter)[0].scale) == (True, (low, high))


def test_a_code_for_no_answer_is_asked_about_unless_the_scale_rules_it_out(init, tmp_path):
    table = rows("file,trust", "{},{}").replace("finn,6", "finn,-99")
    assert "# scale: [1, 7]\n    # missing: [-99]" in init(PHOTOS, table).text
    (tmp_path / "s.yaml").unlink()
    starter = init(PHOTOS, table, scale=(1, 7), one_photo_per_person=True)
    assert starter.complete and "trustworthiness (1 to 7): 5 photos" in starter.understood


def test_digits_that_names_share_do_not_make_them_one_person(init):
    photos = [f"P{letter}{number}.jpg" for letter in "ABC" for number in range(1, 9)]
    starter = init(photos, rows("image,trust", "{},{}", photos))
    assert "one_photo_per_person" in open_keys(starter) and "each of the 24 photos" in starter.text


@pytest.mark.parametrize("shape", ["CFD-XF-90{}-01-{}.jpg", "{1}/XF-90{0}.jpg"])
def test_a_persons_norm_goes_only_to_the_photo_that_the_user_names(init, shape):
    photos = [shape.format(number, mood) for number in range(6) for mood in ("A", "N", "HO")]
    starter = init(photos, rows("Target,Trustworthy", "{},{}", [f"XF-90{n}" for n in range(6)]))
    assert "include" in open_keys(starter) and list(read(starter)[1].image) == photos[1::3]


@pytest.mark.parametrize(("values", "is_open"), [("01", True), (["calm", "grin"], False)])
def test_two_columns_name_a_photo_together(init, values, is_open):
    photos = [f"{kind}-50{number}.jpg" for kind in ("calm", "grin") for number in range(6)]
    table = [f"50{n},{value},{1 + n + kind}" for n in range(6) for kind, value in enumerate(values)]
    starter = init(photos, "\n".join(["PhotoID,Kind,trust", *table]), scale=(1, 7))
    assert ("include" in open_keys(starter)) == is_open
    assert list(read(starter)[1].trustworthiness) == [1, 2, 3, 4, 5, 6, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("width", [1, 3])
def test_columns_that_only_count_up_may_not_be_in_the_photos_order(init, width):
    names = [f"{number:0{width}}" for number in range(1, 7)]
    table = ",".join(f"{name}_trust" for name in names) + "\n1,2,3,4,5,6" * 2
    assert "face_columns" in open_keys(init([f"{n}.jpg" for n in names], table))


def test_an_answer_that_is_no_key_is_refused(init):
    with pytest.raises(RaytraitsError, match="nearest valid one is 'scale'"):
        init(PHOTOS, rows("file,trust", "{},{}"), scales=(1, 7))
