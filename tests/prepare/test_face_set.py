"""From tables to what `check` prints and what the results keep of raters and rows."""

import re

import numpy as np
import pandas as pd
import pytest

from raytraits import RaytraitsError
from raytraits.prepare.face_set import read_face_set, take_noise
from raytraits.prepare.study_data import describe_copies
from raytraits.progress import Progress
from raytraits.reporting.pages import report_page
from raytraits.results.stored import load_stored
from raytraits.results.summary import analyse
from raytraits.store.cache import Cache
from raytraits.study.dataset import Dataset
from tests.studies import stored_results

RNG = np.random.default_rng(0)
FACES, RATERS = [f"f{face}" for face in range(8)], ["ann7", "bob7", "cat7", "dan7"]
WIDE = pd.DataFrame(
    RNG.integers(1, 4, (8, 1)) + np.array([0, 1, 2, 3]) + RNG.integers(0, 2, (8, 4)),
    pd.Index(FACES, name="face"),
    pd.Index(RATERS, name="by"),
)
LONG = WIDE.stack().rename("warm").reset_index()
SINGLE = {"image_column": "face", "single_ratings": True}
BY_TRAIT = SINGLE | {"trait_column": "trait", "rating_column": "rating"}


@pytest.fixture
def read(tmp_path):
    for face in FACES:
        (tmp_path / f"{face}.jpg").touch()

    def read(table, **keys):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "t.csv").write_text(text)
        stated = {"images": tmp_path, "ratings": tmp_path / "t.csv", "scale": (1, 7)}
        dataset = Dataset(**stated | {"traits": ["warm"]} | keys)
        return read_face_set("set", dataset, Cache(tmp_path / "cache"), Progress(quiet=True))

    return read


def ceiling(faces, trait="warm"):
    return faces.raters().table.query("trait == @trait and measure == 'reliability'").value.item()


def icc_c_k(wide):
    raters = wide.shape[1]
    return raters / (raters - 1) * (1 - wide.var().sum() / wide.sum(axis=1).var())


def account(faces):
    return [(one.reason, one.rows, one.examples) for one in faces.row_account()]


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (LONG, SINGLE | {"rater_column": "by"}),
        (pd.concat([LONG, LONG.assign(by=LONG.by.str.upper())]), SINGLE | {"rater_column": "by"}),
        *(
            (LONG.rename(columns={"by": name}), SINGLE)
            for name in ("rater_id", "Participant Private ID", "WorkerId", "subject", "ResponseId")
        ),
        (LONG.assign(trait="warm", rating=LONG.warm), BY_TRAIT | {"rater_column": "by"}),
        (WIDE.reset_index(), {"image_column": "face", "rater_columns": r"(\w+)7"}),
        (WIDE.T, {"face_columns": r"(f\d)"}),
        (pd.concat([WIDE.T] * 2).reset_index(), {"face_columns": r"(f\d)", "rater_column": "by"}),
    ],
)
def test_every_shape_that_knows_its_raters_gives_icc_c_k(read, table, keys):
    faces = read(table, **keys)
    assert ceiling(faces) == pytest.approx(icc_c_k(WIDE), abs=1e-6)
    assert "ratings of 8 photos by 4 raters" in str(faces)


def test_each_traits_table_has_its_own_raters(read, tmp_path):
    WIDE.T.to_csv(tmp_path / "warm.csv")
    WIDE.T[:0:-1].to_csv(tmp_path / "cold.csv")
    keys = {"ratings": tmp_path / "{trait}.csv", "traits": ["warm", "cold"]}
    faces = read("", face_columns=r"(f\d)", **keys)
    assert ceiling(faces) == pytest.approx(icc_c_k(WIDE), abs=1e-6)
    assert ceiling(faces, "cold") == pytest.approx(icc_c_k(WIDE[RATERS[1:]]), abs=1e-6)
    assert "warm.csv: 4 of 4 rows used\n  cold.csv: 3 of 3 rows used" in str(faces)


def test_means_take_raters_and_rows_from_ceiling_from_and_only_kept_faces_count(read):
    raters = read(LONG, **SINGLE, rater_column="by")
    means = read(WIDE.mean(axis=1).rename("warm").reset_index(), image_column="face")
    take_noise(means, raters)
    means.drop(pd.Index([0, 1]), "no face")
    assert ceiling(means) == pytest.approx(icc_c_k(WIDE[2:]), abs=1e-6)
    assert "t.csv (for the reliability): 24 of 32 rows used" in str(means)


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        LONG.assign(subject=LONG.face, rater_sex=LONG.by),
        LONG.assign(rater=LONG.by, participant=LONG.index),
        LONG.assign(rater=LONG.by.replace("ann7", "")),
    ],
)
def test_without_raters_each_rating_is_taken_to_have_its_own(read, table):
    faces = read(table, **SINGLE)
    assert faces.raters().by_face.columns.empty
    assert "not known for every rating of warm, so each is taken to come from a" in str(faces)


def test_a_rating_needs_its_rater_once_a_column_is_named(read):
    with pytest.raises(RaytraitsError, match="row 3 has a rating, but 'by' names no rater"):
        read(LONG.replace("bob7", ""), **SINGLE, rater_column="by")
    with pytest.raises(RaytraitsError, match="'Mean' marks a summary"):
        read(LONG.replace("bob7", "Mean"), **SINGLE, rater_column="by")
    with pytest.raises(ValueError, match="rater_column needs single_ratings"):
        read(LONG, image_column="face", rater_column="by")


def test_ten_of_londons_raters(real_data, tmp_path):
    table = pd.read_csv(real_data / "london/london_faces_ratings.csv")[:10]
    table.to_csv(tmp_path / "t.csv")
    files = {"images": real_data / "london/neutral_front", "ratings": tmp_path / "t.csv"}
    keys = {"face_columns": r"X(\d+)", "image_pattern": r"^(\d+)_", "scale": (1, 7)}
    dataset = Dataset(**files, **keys, traits=["warm"])
    faces = read_face_set("london", dataset, Cache(tmp_path), Progress(quiet=True))
    assert ceiling(faces) == pytest.approx(icc_c_k(table.filter(like="X").T), abs=1e-6)
    assert ceiling(faces) == pytest.approx(0.853, abs=0.0005)


EVERY_FATE = """\
face,by,trait,rating,block,ok
Which?,Who?,What?,How much?,,
f0,ann7,warm,1,main,y
f1,ann7,Warm,5,main,y
f2,ann7,warm,3,main,y

f1,bob7,warm,,main,y
f9,bob7,warm,2,main,y
face,by,trait,rating,block,ok
f0,bob7,age,40,main,y
f1,bob7,age,40,main,y
f1,bob7,wamr!,4,main,y
f0,cat7,warm,2,mian,y
f0,dan7,warm,2,main,n
,dan7,,press a key,main,y
f0,dan7,NA,99,main,y
"""


def test_every_row_is_used_or_left_out_for_a_reason(read):
    keys = {"first_row": 3, "where": {"block": "main"}, "where_not": {"ok": "n"}, "missing": "99"}
    faces = read(EVERY_FATE, **BY_TRAIT, **keys)
    faces.drop(pd.Index([2]), "no face")
    assert account(faces) == [
        ("used", 2, ""),
        ("its photo was dropped", 1, "'f2.jpg'"),
        ("no photo has its name", 1, "'f9'"),
        ("it holds no rating", 1, "row 7"),
        ("it is above first_row", 1, "row 2"),
        ("it repeats the header", 1, "row 9"),
        ("where skips its 'block'", 1, "'mian'"),
        ("where_not skips its 'ok'", 1, "'n'"),
        ("'trait' names no trait", 2, "row 15, row 16"),
        ("'trait' names another trait", 3, "'wamr!', 'age' in 2 rows"),
    ]
    assert "t.csv: 2 of 14 rows used\n    1 left out: its photo was dropped" in str(faces)


def test_a_row_that_serves_several_traits_or_photos_counts_once(read):
    table = "f0_warm,f0_cold,f1_warm,f1_cold,f9_warm\n1,2,3,4,5\n,,,4,\n,,,,5\nNA,,,,\n"
    faces = read(table, face_columns=r"(f\d)_{trait}", traits=["warm", "cold"])
    assert account(faces) == [
        ("used", 2, ""),
        ("no photo has its name", 1, "'f9'"),
        ("it holds no rating", 1, "row 5"),
    ]


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (LONG, SINGLE | {"rater_column": "by", "where": {"by": RATERS[1:]}}),
        (LONG.assign(PROLIFIC_PID=LONG.by), SINGLE | {"where_not": {"PROLIFIC_PID": "ann7"}}),
        (WIDE.T.reset_index(), {"face_columns": r"(f\d)", "where": {"by": RATERS[1:]}}),
    ],
)
def test_skipped_cells_are_quoted_on_the_terminal_and_stored_by_row(read, table, keys):
    faces = read(table, **keys)
    assert faces.row_account()[1].first_rows.startswith("row 2") and "ann7" in str(faces)


def with_trait(*values):
    """As many more rows, from row 34 on."""
    more = LONG[: len(values)].assign(trait=values)
    return pd.concat([LONG.assign(trait="attractive"), more]).rename(columns={"warm": "rating"})


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("", "row 34 has a rating, but 'trait' names no trait"),
        ("NA", "row 34 has a rating, but 'trait' names no trait"),
        ("atractive", "row 34: 'atractive' looks like a misspelt 'attractive'"),
        ("Attractiveness", "row 34: 'Attractiveness' looks like a misspelt"),
    ],
)
def test_a_rating_with_no_trait_or_a_misspelt_one_is_refused_until_skipped(read, value, cause):
    keys = BY_TRAIT | {"traits": ["attractive"]}
    with pytest.raises(RaytraitsError, match=f"{cause}.*where_not: {{'trait': \\['{value}'\\]}}"):
        read(with_trait(value), **keys)
    assert account(read(with_trait(value), **keys, where_not={"trait": value}))[0][1] == 32


@pytest.mark.parametrize("values", [["unattractive"] * 30, ["attractive2"], ["age"]])
def test_another_trait_is_not_taken_for_a_misspelling(read, values):
    faces = read(with_trait(*values), **BY_TRAIT, traits=["attractive"])
    assert [rows for _, rows, _ in account(faces)] == [32, len(values)]


def test_the_report_shows_the_account_as_text(tmp_path):
    results = analyse(load_stored(stored_results(tmp_path)))
    assert "each row of ratings" not in report_page(results, [])
    rows = [{"table": "<b>.csv", "reason": "another trait", "rows": 1200, "first": "row 2"}]
    results.stored.provenance["datasets"]["main"]["rows"] = rows
    cells = "<td>&lt;b&gt;.csv</td><td>another trait</td><td>row 2</td><td>1,200"
    assert cells in re.sub("<td [^>]*>", "<td>", report_page(results, []))


def test_a_row_without_a_photo_is_reported_once_and_no_photo_is_called_dropped(read):
    table = pd.DataFrame({"face": [*FACES, "gone"], "warm": np.linspace(1, 7, 9)})
    faces = read(table, image_column="face")
    assert str(faces).count("gone") == 1 and "dropped" not in str(faces)
    assert list(faces.faces.reason[faces.faces.status == "dropped"]) == [
        "no photo for this row of the table"
    ]


def test_the_line_about_copies_says_how_many_people_are_left():
    copies = pd.DataFrame({"image": ["b", "d"], "same_image": ["a", "c"], "same_dataset": "lab"})
    assert describe_copies(copies, people=63, people_left=61) == [
        "  2 are copies of photos in lab (b = a, d = c)",
        "  People who share a photo count as one, which leaves 61.",
    ]
    assert describe_copies(copies[:0], people=63, people_left=63) == []


def test_a_folder_of_participants_on_s3_is_read_and_has_one_checksum(read, aws, tmp_path):
    (client := aws.client("s3", "us-east-1")).create_bucket(Bucket="lab")
    for rater, rows in LONG.groupby("by"):
        body = rows.drop(columns="by").to_csv(index=False)
        client.put_object(Bucket="lab", Key=f"data/{rater}.csv", Body=body)
    faces = read("", ratings="s3://lab/data/", **SINGLE)
    assert (
        ceiling(faces) == pytest.approx(icc_c_k(WIDE), abs=1e-6) and len(faces.table_digests) == 1
    )
    assert faces.sources.rater_ids["warm"] == [f"{rater}.csv" for rater in RATERS]


def test_the_highest_and_lowest_faces_are_shown_on_the_raters_own_scale(read):
    shown = str(read("face,warm\nf0,50\nf1,80\nf2,0\nf3,20\n", image_column="face", scale=(0, 100)))
    assert (
        "warm (0 to 100): 4 photos\n    highest: f1.jpg 80.00, f0.jpg 50.00, f3.jpg 20.00" in shown
    )
    assert "lowest:  f2.jpg 0.00, f3.jpg 20.00" in shown
