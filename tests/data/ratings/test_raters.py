"""Groups of raters, and raters who are left out."""

from pathlib import Path

import pandas as pd
import pytest

from raytraits import RaytraitsError
from raytraits.data.ratings.codes import CODE, hidden
from raytraits.data.ratings.labels import read_labels
from raytraits.data.ratings.row_account import RATER_LEFT_OUT, tally
from raytraits.study.dataset import Dataset
from raytraits.study.reading import dump_study, load_study
from raytraits.study.schema import Study

LONG = "face,by,sex,warm\na,Ann7,f,1\nb,Ann7,f,3\nb,Ann7,f,5\na,Bob7,m,7\nb,Bob7,m,7\n"
BY_ROW = "by,sex,a,b\nAnn7,f,1,4\nBob7,m,7,7\n"
SINGLE = {"image_column": "face", "single_ratings": True, "rater_column": "by"}
FACES = {"face_columns": "([ab])"}


@pytest.fixture
def dataset(tmp_path):
    def dataset(table, **keys):
        for name in "ab":
            (tmp_path / f"{name}.jpg").touch()
        (tmp_path / "t.csv").write_text(table)
        stated = {"scale": (1, 7), "traits": ["warm"], "one_photo_per_person": True}
        return Dataset(images=tmp_path, ratings=tmp_path / "t.csv", **stated | keys)

    return dataset


@pytest.mark.parametrize(("table", "keys", "women"), [(LONG, SINGLE, 3), (BY_ROW, FACES, 2)])
def test_each_single_rating_carries_its_raters_groups(dataset, table, keys, women):
    read = read_labels("set", dataset(table, rater_groups="sex", **keys))
    ratings = read.sources.single_ratings["warm"]
    assert list(ratings) == ["image", "rater", "rating", "group:sex"]
    assert ratings.groupby(["rater", "group:sex"]).size().to_dict() == {
        (0, "f"): women,
        (1, "m"): 2,
    }


@pytest.mark.parametrize(
    ("table", "keys", "rater", "rows"),
    [
        (LONG, SINGLE, "bob7", 2),
        (BY_ROW, FACES | {"rater_column": "by"}, "Bob7", 1),
        (BY_ROW, FACES, "row 3", 1),
        (
            "face,r1,r2\na,1,7\nb,4,7\n",
            {"image_column": "face", "rater_columns": r"r(\d)"},
            "r2",
            0,
        ),
    ],
)
def test_a_rater_is_left_out_and_counted_but_never_named(dataset, table, keys, rater, rows):
    assert (
        read_labels("set", dataset(table, **keys)).sources.rater_ids["warm"][1].lower()
        == rater.lower()
    )
    read = read_labels("set", dataset(table, leave_out_raters=[rater], **keys))
    assert list(read.labels.warm) == [1, 4]
    account = pd.DataFrame(tally(read.sources.row_outcomes, read.faces.image))
    assert account.rows[account.reason == RATER_LEFT_OUT].sum() == rows
    assert "bob7" not in account.to_csv().lower()
    with pytest.raises(RaytraitsError, match="there is no rater '3'"):
        read_labels("set", dataset(table, leave_out_raters=[rater, "3"], **keys))


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (LONG, SINGLE | {"leave_out_raters": "Bob7"}),
        (LONG, SINGLE | {"where_not": {"by": "BOB7"}}),
        (
            BY_ROW.replace("by", "RecipientLastName"),
            FACES | {"where": {"RecipientLastName": "ann7"}},
        ),
        (
            "Warmth,,,\nface,ann7,cy,Bob7\na,1,1,3\nb,4,4,7",
            {"image_column": "face", "rater_columns": "(ann7|cy)"},
        ),
        (
            "face,ann7First,cyFirst,Bob7First\na,1,1,3\nb,4,4,7",
            {"image_column": "face", "rater_columns": "(?P<rater>ann7|cy)First"},
        ),
        (
            "face,warm Mary ann7,warm ann7,warm Bob7\na,1,1,3\nb,3,5,7",
            {"image_column": "face", "rater_columns": "{trait} ((?:M.ry )?ann7)"},
        ),
    ],
)
def test_a_stored_study_leaves_out_the_same_raters_without_their_ids(
    dataset, tmp_path, table, keys
):
    def stored(stated):
        return dump_study(Study(target="a", datasets={"a": hidden(stated, Path)}))

    (tmp_path / "s.yaml").write_text(text := stored(stated := dataset(table, **keys)))
    again = load_study(tmp_path / "s.yaml")[1].datasets["a"]
    assert "bob7" not in text.lower() and "ann7" not in text and stored(again) == text
    assert list(read_labels("a", again).labels.warm) == [1, 4]

    # Without the very table, the right ids give other codes.
    Path(stated.ratings).write_text(table.replace("1", "2"))
    assert CODE.search(text) and not any(code[0] in stored(stated) for code in CODE.finditer(text))
    with pytest.raises(RaytraitsError, match="fits no cell of the table"):
        read_labels("a", again)


def test_a_column_of_ids_is_no_group(dataset):
    with pytest.raises(RaytraitsError, match="holds the raters' own ids"):
        read_labels(
            "set", dataset(BY_ROW.replace("by", "WorkerId"), rater_groups="workerid", **FACES)
        )


@pytest.mark.filterwarnings("error")
def test_single_ratings_of_many_traits_are_read_without_a_warning(dataset):
    traits = [f"t{number}" for number in range(60)]
    rows = [f"{face},{by}" + f",{n + by}" * 60 for n, face in enumerate("abc") for by in (1, 2)]
    table = "\n".join([",".join(["face", "by", *traits]), *rows])
    assert list(read_labels("set", dataset(table, traits=traits, **SINGLE)).labels.t59[:2]) == [
        1.5,
        2.5,
    ]
