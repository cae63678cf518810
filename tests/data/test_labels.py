import numpy as np
import pytest

from raytraits import RaytraitsError
from raytraits.data.labels import NO_LABEL, NO_PHOTO, read_labels
from raytraits.study.dataset import Dataset
from raytraits.study.reading import load_study

CLEAN = "id,who,warm\n001,Ann,0\n002,Ann,2.5\n003,Bo,10\n"


@pytest.fixture
def read(tmp_path):
    def read(table, photos=("001.jpg", "002.JPG", "sub/003.png"), encoding="utf-8", **keys):
        for photo in photos:
            (tmp_path / photo).parent.mkdir(exist_ok=True)
            (tmp_path / photo).touch()
        (tmp_path / "t.csv").write_text(table, encoding=encoding, newline="")
        stated = {
            "image_column": "id",
            "person_column": "who",
            "scale": (0, 10),
            "traits": {"warmth": "warm"},
        }
        faces, labels = read_labels(
            "set", Dataset(images=tmp_path, ratings=tmp_path / "t.csv", **stated | keys)
        )
        return faces.join(labels)

    return read


@pytest.mark.parametrize(
    ("table", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"), "utf-8"),
        ("My ratings\n\n" + CLEAN + ",,\n\n", "utf-8"),
        (CLEAN.replace("id,who,warm", " ID , Who ,WARM"), "utf-8"),
        (CLEAN.replace("00", ""), "utf-8"),
        ("warm,who,id\n10,Bo,sub\\003.png\n2.5,Ann,002.jpg\n0,Ann,./001.jpg\n", "utf-8"),
        (CLEAN + "001,Ann,0\n", "utf-8"),
    ],
)
def test_tables_as_people_save_them_give_the_same_faces(read, table, encoding):
    assert read(table, encoding=encoding).to_numpy().tolist() == [
        ["001.jpg", "Ann", "", 1.0],
        ["002.JPG", "Ann", "", 2.5],
        ["sub/003.png", "Bo", "", 7.0],
    ]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (CLEAN.replace("2.5", "11"), "line 3, column 'warm': '11' is outside"),
        (CLEAN.replace("2.5", "high"), "line 3, column 'warm': 'high' is not a number"),
        (CLEAN.replace("2.5", "2,5"), "line 3 has 4 cells"),
        (CLEAN.replace("warm", "warmth"), "no column 'warm'; the nearest valid one is 'warmth'"),
        (CLEAN + "001,Ann,3\n", "line 2 and .*line 5 say different things"),
        (CLEAN.replace("Bo", ""), "line 4: 'who' names nobody"),
        (CLEAN.replace("002", ""), "line 3 has labels, but 'id' is empty"),
        (CLEAN.replace("00", "x"), "No name in .* matches a photo"),
        ("id,who,warm,warm\n001,Ann,1,2\n", "2 columns named 'warm'"),
        ("id,who,warm\n001,Ann,1\n002,Bo,1\n", "the same or missing for every photo"),
        ("id,who,warm\n", "no rows"),
        ("id,who,warm,note\n001,Ann,1,\n002,Bo,2,5,\n", "line 3 has 5 cells"),
        ('id,who,warm,note\n001,Ann,1,"odd\n002,Bo,2,\n', "line 2: a quote is left open"),
    ],
)
def test_bad_tables_are_refused_with_the_place(read, table, cause):
    with pytest.raises(RaytraitsError, match=cause):
        read(table)


def test_a_name_that_fits_two_photos_is_refused(read):
    with pytest.raises(RaytraitsError, match=r"matches both 001\.jpg and sub/001\.jpg"):
        read(CLEAN, photos=["001.jpg", "sub/001.jpg"])


def test_unmatched_rows_and_photos_are_listed_and_stray_files_ignored(read):
    photos = ["001.jpg", "002.jpg", "004.jpg", "005.jpg", "._001.jpg", ".DS_Store", "notes.txt"]
    faces = read(CLEAN + "004,Cy,NA\n", photos)
    assert dict(zip(faces.image, faces.reason, strict=True)) == {
        "001.jpg": "",
        "002.jpg": "",
        "004.jpg": NO_LABEL,
        "005.jpg": NO_LABEL,
        "003": NO_PHOTO,
    }


def test_a_rater_by_face_sheet_gives_each_faces_mean(read):
    keys = {
        "image_column": None,
        "person_column": None,
        "face_columns": r"X(\d+)",
        "image_pattern": r"^(\d+)_",
    }
    faces = read("age,X001,X002\r30,2,10\r41,4,\r", ["001_a.jpg", "001_b.jpg", "002_a.jpg"], **keys)
    assert faces.person.tolist() == ["001", "001", "002"]
    assert faces.warmth.tolist() == pytest.approx([2.8, 2.8, 7.0])


def test_attributes_come_from_folders_values_and_thresholds(read):
    attributes = {
        "smiling": {"folder": "smil*"},
        "ann": {"column": "who", "equals": "ann"},
        "warm": {"column": "warm", "above": 2.5},
    }
    photos = ["calm/001.jpg", "smiling/002.jpg", "smiling/003.jpg"]
    faces = read(CLEAN.replace(",0\n", ",\n"), photos, traits={}, scale=None, attributes=attributes)
    np.testing.assert_equal(
        faces[list(attributes)].to_numpy(), [[0, 1, np.nan], [1, 1, 0], [1, 0, 1]]
    )


def test_the_omi_study_reads_the_published_files(real_data):
    _, study = load_study("omi", real_data)
    sets = {name: read_labels(name, dataset) for name, dataset in study.datasets.items()}
    counts = {name: (len(faces), faces.person.nunique()) for name, (faces, _) in sets.items()}
    assert counts == {
        "omi": (1004, 1004),
        "london_attributes": (1020, 102),
        "london": (102, 102),
        "3dsk": (100, 100),
    }
    assert all((faces.reason == "").all() for faces, _ in sets.values())

    def label(name, image, output):
        faces, labels = sets[name]
        return labels[output][faces.image == image].item()

    assert label("omi", "1.jpg", "dominance") == pytest.approx(1 + 6 * 0.7977142857)
    assert label("london", "001_03.jpg", "attractiveness") == pytest.approx(3.6152, abs=1e-4)
    assert label("3dsk", "female/agata.jpg", "trustworthiness") == pytest.approx(3.475)
    attributes = sets["london_attributes"][1]
    assert attributes.drop(columns="over_26").sum().tolist() == [510, 490, 204, 408, 408]
    assert attributes.over_26.isna().sum() == 20


def test_a_summary_row_is_not_taken_for_a_rater(read):
    keys = {"image_column": None, "person_column": None, "face_columns": r"X(\d+)"}
    with pytest.raises(RaytraitsError, match="line 4: 'Mean' marks a summary"):
        read("rater,X001,X002\na,2,8\nb,4,6\nMean,3,7\n", **keys)


def test_none_is_a_category_like_any_other(read):
    attributes = {"bearded": {"column": "hair", "equals": "beard"}}
    table = "id,who,hair\n001,A,beard\n002,B,none\n003,C,NA\n"
    faces = read(table, traits={}, scale=None, attributes=attributes)
    np.testing.assert_equal(faces.bearded.to_numpy(), [1, 0, np.nan])


def test_a_folder_per_person(read):
    table, photos = "id,warm\nx/1,0\nx/2,5\ny/1,9\n", ["x/1.jpg", "x/2.jpg", "y/1.jpg"]
    assert list(read(table, photos, person_column=None, person_folder=True).person) == [*"xxy"]
