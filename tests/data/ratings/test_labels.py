import numpy as np
import pytest

from raytraits import RaytraitsError
from raytraits.data.ratings.labels import NO_LABEL, NO_PERSON, NO_PHOTO, read_labels
from raytraits.data.ratings.layouts import NOT_INCLUDED
from raytraits.study.dataset import Dataset
from raytraits.study.reading import load_study
from tests.corpora import joined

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
        files = {"images": tmp_path, "ratings": tmp_path / "t.csv"}
        return joined(read_labels("set", Dataset(**files | stated | keys)))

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
        (CLEAN.replace(",", "   ").replace("\n", " \r\n"), "utf-8"),
        (CLEAN.replace(",", " , ") + "id,who,warm\n", "utf-8"),
        (CLEAN.replace("\n", ",\n"), "utf-8"),
        ('sep=;\n"A title, on\ntwo lines"\n' + CLEAN.replace(",", ";"), "utf-8"),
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
        (CLEAN.replace("2.5", "11"), "row 3, column 'warm': '11' is outside"),
        (CLEAN.replace("2.5", "high"), "row 3, column 'warm': 'high' is not a number"),
        (CLEAN.replace("2.5", "2,5"), "row 3 has 4 cells"),
        (CLEAN.replace("warm", "warmth"), "no column 'warm'; the nearest valid one is 'warmth'"),
        (CLEAN + "001,Ann,3\n", "row 2 and .*row 5 say different things"),
        (CLEAN.replace("Bo", ""), "row 4: the person column names nobody"),
        (CLEAN.replace("002", ""), "row 3 has a rating, but 'id' is empty. Fill it in"),
        (CLEAN.replace("00", "x"), "No name in .* matches a photo"),
        ("id,who,warm,warm\n001,Ann,1,2\n", "2 columns named 'warm'"),
        ("id,who,warm\n001,Ann,1\n002,Bo,1\n", "the same or missing for every photo"),
        ("id,who,warm\n", "no rows"),
        ("id,who,warm,\n001,Ann,1,5\n002,Bo,2,25\n", "row 2 ends in digits"),
        ('id,who,warm,n\n001,A,1,"a\n002,B,2,b"\n003,C,3,\n', "row 2: a quote is left open"),
        ('id,who,warm,n\r\r\n001,A,1,"a\r\r\n002,B,2,b"\r\r\n003,C,3,\r\r\n', "row 3: a quote"),
        ("id,who,warm,note\n001,Ann,1,\n002,Bo,2,5,\n", "row 3 has 5 cells"),
        ('id,who,warm,note\n001,Ann,1,"odd\n002,Bo,2,\n', "row 2: a quote is left open"),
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
    del study.datasets["omi_raters"]
    sets = {
        name: (read.faces, read.labels)
        for name, dataset in study.datasets.items()
        for read in [read_labels(name, dataset)]
    }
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

    assert label("omi", "1.jpg", "dominance") == pytest.approx(79.77142857)
    assert label("london", "001_03.jpg", "attractiveness") == pytest.approx(3.6152, abs=1e-4)
    assert label("3dsk", "female/agata.jpg", "trustworthiness") == pytest.approx(3.475)
    attributes = sets["london_attributes"][1]
    assert attributes.drop(columns="over_26").sum().tolist() == [510, 490, 204, 408, 408]
    assert attributes.over_26.isna().sum() == 20


WIDE = {"image_column": None, "person_column": None, "face_columns": r"X(\d+)"}
RATERS = "rater,X001,X002\n" + "SD,2,8\nM,4,6\n" * 3


@pytest.mark.parametrize(
    ("last_rows", "cause"),
    [
        ("Grand mean,3,7", "row 8: 'Grand mean' marks a summary"),
        ("Total,9,10", "row 8: 'Total' marks a summary"),
        ("Count,6,6", "row 8: 'Count' marks a summary"),
        ("SE,0.4,0.4", "row 8: 'SE' marks a summary"),
        (",3,7.2", "row 8: fractions under whole ratings"),
        ("Dominance,,\nrater,X001,X002\na,1,1", "row 9 begins a second table"),
        ("rater,X002,X001\na,1,1", "row 8 begins a second table"),
    ],
)
def test_what_stands_under_the_raters_is_not_taken_for_one(read, last_rows, cause):
    assert list(read(RATERS, **WIDE)["count:warmth"][:2]) == [6, 6]
    with pytest.raises(RaytraitsError, match=cause):
        read(RATERS + last_rows, **WIDE)


def test_a_summary_among_single_ratings_is_refused_and_codes_can_mean_missing(read):
    table, keys = (
        "by,id,warm\na,1,0\nb,1,99.0\nb,2,5\n",
        {"person_column": None, "single_ratings": True},
    )
    assert list(read(table, missing="99", **keys).warmth[:2]) == [1, 4]
    with pytest.raises(RaytraitsError, match="row 5: 'Mean' marks a summary"):
        read(table + "Mean,2,5", missing="99", **keys)


def test_none_is_a_category_like_any_other(read):
    attributes = {"bearded": {"column": "hair", "equals": "beard"}}
    table = "id,who,hair\n001,A,beard\n002,B,none\n003,C,NA\n"
    faces = read(table, traits={}, scale=None, attributes=attributes)
    np.testing.assert_equal(faces.bearded.to_numpy(), [1, 0, np.nan])


def test_a_folder_per_person(read):
    table, photos = "id,warm\nx/1,0\nx/2,5\ny/1,9\n", ["x/1.jpg", "x/2.jpg", "y/1.jpg"]
    assert list(read(table, photos, person_column=None, person_folder=True).person) == [*"xxy"]


LONG = """\
face,rater,trait,score,kind
001,a,warm,0,first
1,b,warm,5,first
001,b,warm,10,again
001,a,cold,10,first
001,a,age,45,first
002,a,warm,10,first
002,b,warm,NA,first
002,b,cold,0,first
009,a,warm,5,first
"""
SINGLE = {
    "image_column": "face",
    "person_column": None,
    "single_ratings": True,
    "trait_column": "trait",
    "rating_column": "score",
    "traits": ["warm", "cold"],
}


@pytest.mark.parametrize("rows", [{"where": {"kind": "first"}}, {"where_not": {"kind": ["again"]}}])
def test_single_ratings_give_mean_count_and_variance(read, rows):
    faces = read(LONG, ["001.jpg", "002.jpg"], **SINGLE, **rows).set_index("image")
    columns = ["warm", "count:warm", "variance:warm", "cold", "count:cold"]
    np.testing.assert_allclose(
        faces.loc[["001.jpg", "002.jpg"], columns].to_numpy(float),
        [[2.5, 2, 12.5, 7, 1], [7, 1, np.nan, 1, 1]],
    )
    assert faces.reason["009"] == NO_PHOTO


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"single_ratings": False}, "row 2 and .*row 3 say different.*single_ratings: true"),
        ({"where": {"kind": "frist"}}, "'kind' is never 'frist'; the nearest valid one is 'first'"),
        ({"traits": ["warm", "cool"]}, "'trait' is never 'cool'"),
        ({"traits": ["age"]}, "row 6, column 'score': '45' is outside"),
        ({"include": "happy"}, "'happy' fits no photo"),
    ],
)
def test_mistakes_about_single_ratings_are_refused(read, keys, cause):
    with pytest.raises(RaytraitsError, match=cause):
        read(LONG, ["001.jpg", "002.jpg"], **SINGLE | keys)


def test_a_survey_export_with_notes_under_its_header_and_two_traits(read):
    table = "id,1_warm,1_cold,2_warm,2_cold\nWho?,How warm?,,,\na,0,10,5,0\nb,5,10,5,5\n"
    keys = {"image_column": None, "person_column": None, "face_columns": r"(\d+)_{trait}"}
    faces = read(table, ["1.jpg", "2.jpg"], traits=["warm", "cold"], first_row=3, **keys)
    assert faces[["warm", "cold", "count:cold"]].to_numpy().tolist() == [[2.5, 7, 2], [4, 2.5, 2]]


def test_a_second_table_names_people_whose_rating_goes_to_some_of_their_photos(read, tmp_path):
    (tmp_path / "info.tsv").write_text("file\twho\tsex\na1\t007\tf\na2\t007\tf\nb1\t8\t\n")
    info = {"table": tmp_path / "info.tsv", "image_column": "file", "person_column": "who"}
    photos = ["front/a1.jpg", "front/a2.jpg", "front/b1.jpg", "front/c1.jpg", "side/a1.jpg"]
    keys = {"person_column": None, "rated": "people", "info": info | {"subgroups": "sex"}}
    faces = read("id,warm\n7,0\n8,10\n", photos, include="front", **keys)
    assert faces.astype(object).fillna("").to_numpy().tolist() == [
        ["front/a1.jpg", "007", "", 1, "f"],
        ["front/a2.jpg", "007", "", 1, "f"],
        ["front/b1.jpg", "8", "", 7, ""],
        ["front/c1.jpg", "", NO_LABEL, "", ""],
        ["side/a1.jpg", "", NOT_INCLUDED, "", ""],
    ]


def test_a_second_table_about_people_adds_subgroups(read, tmp_path):
    (tmp_path / "info.csv").write_text("name,sex\nann,f\nBo,m\n")
    info = {"table": tmp_path / "info.csv", "person_column": "name", "subgroups": ["sex"]}
    assert list(read(CLEAN, info=info)["subgroup:sex"]) == ["f", "f", "m"]


def test_a_rated_photo_whose_person_is_unknown_is_dropped(read, tmp_path):
    (tmp_path / "info.txt").write_text("001.jpg 5\n002.jpg 6\n")
    columns = {"image_column": "column 1", "person_column": "column 2"}
    info = {"table": tmp_path / "info.txt", "header": False, **columns}
    assert list(read(CLEAN, person_column=None, info=info).reason) == ["", "", NO_PERSON]


def test_a_logged_path_finds_its_photo_only_through_the_folders_name(read, tmp_path):
    table = CLEAN.replace("001", f"C:\\lab\\{tmp_path.name}\\001.jpg").replace("003", "sad/002.jpg")
    faces = read(table)
    assert list(faces.reason) == ["", "", NO_LABEL, NO_PHOTO]


def test_accented_names_match_however_they_are_composed(read):
    faces = read("id,who,warm\nZo\u00eb,a,0\n\u674e,b,5\n", ["Zoe\u0308.jpg", "\u674e.PNG"])
    assert list(faces.warmth) == [1, 4]


def test_utf8_is_never_taken_for_another_encoding(read):
    name = "Sa\u00eb N\u00f6g\u00e4-Te\u00e7l\u00e4d\u00e2"
    assert read(CLEAN.replace("Ann", name)).person[0] == name


def test_a_trait_with_a_stray_mark_is_not_taken_for_another(read):
    with pytest.raises(RaytraitsError, match=r"row 2: 'warm\.' has a stray mark"):
        read(LONG.replace("warm", "warm.", 1), **SINGLE)


def test_stated_poses_are_read_and_a_mistyped_name_is_refused(read, tmp_path):
    poses = tmp_path / "poses.csv"
    dataset = {"images": tmp_path, "ratings": tmp_path / "t.csv", "pose_file": poses}
    dataset |= {"image_column": "id", "scale": (0, 10), "traits": ["warm"]}
    read(CLEAN)
    poses.write_text("image,pose\n001.jpg,Full frontal\n002,\nsub/003.png,unusable\n")
    assert list(read_labels("set", Dataset(**dataset)).faces.pose) == ["frontal", "", "unusable"]
    for row, cause in [
        ("004,unusable", "'004' is not a photo"),
        ("001,side", "'side' is not a pose"),
    ]:
        poses.write_text(f"image,pose\n{row}\n")
        with pytest.raises(RaytraitsError, match=f"row 2: {cause}"):
            read_labels("set", Dataset(**dataset))


def test_published_single_ratings_give_the_published_means_and_reliabilities(real_data):
    def read_set(images, ratings, **keys):
        files = {"images": real_data / images, "ratings": real_data / ratings}
        faces = joined(read_labels("set", Dataset(**files | keys)))
        return faces[faces.reason == ""]

    long = {"single_ratings": True, "rating_column": "rating"}
    traits = {"image_column": "face_id", "scale": (1, 7), "traits": ["att", "dom", "trust"]}
    means = read_set("3dsk/images", "3dsk/avg_3dsk_info.csv", **traits)
    raw = read_set("3dsk/images", "3dsk/raw_3dsk_info.csv", trait_column="trait", **traits, **long)
    np.testing.assert_allclose(raw[traits["traits"]], means[traits["traits"]], atol=0.005)

    expected = {"trustworthy": 0.957, "attractive": 0.906, "dominant": 0.929}
    omi = read_set(
        "omi/images",
        "omi/attribute_ratings.zip",
        image_column="stimulus",
        trait_column="attribute",
        where={"rating_type": "normal"},
        scale=(0, 100),
        traits=list(expected),
        **long,
    )
    assert len(omi) == 1004
    for trait, reliability in expected.items():
        noise = (omi[f"variance:{trait}"] / omi[f"count:{trait}"]).mean()
        assert 1 - noise * 0.06**2 / omi[trait].var() == pytest.approx(reliability, abs=0.001)


def test_excels_plain_csv_finds_its_photos_and_info_has_an_encoding_of_its_own(read, tmp_path):
    (tmp_path / "info.csv").write_text("id,town\nMunoz,Łódź\nInes,Plzeň\n", "cp1250")
    info = {"table": tmp_path / "info.csv", "person_column": "id", "subgroups": "town"}
    table = "id;who;warm\r\nMuñoz.jpg;Munoz;2,5\r\nInês.jpg;Ines;10\r\n"
    faces = read(table, ["Inês.jpg", "Muñoz.jpg"], "cp1252", info=info | {"encoding": "cp1250"})
    assert faces[["warmth", "subgroup:town"]].to_numpy().tolist() == [[7, "Plzeň"], [2.5, "Łódź"]]


def test_a_condition_called_total_is_no_summary(read):
    assert list(read(RATERS.replace("SD", "total"), **WIDE)["count:warmth"][:2]) == [6, 6]


def test_rows_without_a_name_can_be_skipped_as_the_message_says(read):
    with pytest.raises(RaytraitsError, match=r"row 5 has values, .*where_not: {'id': \[''\]}"):
        read(CLEAN + ",Cy,\n")
    assert list(read(CLEAN + ",Cy,3\n", where_not={"id": [""]}).warmth) == [1, 2.5, 7]


TRUST = "face,trait,score\n" + "001,trustworthy,0\n002,trustworthy,10\n" * 5


@pytest.mark.parametrize(
    "other", ["trustworthy_retest", "trustworthyB", "trustworthy 2", "trustworthyretest"]
)
def test_a_small_block_named_after_a_trait_is_another_trait(read, other):
    faces = read(TRUST + f"001,{other},5", **SINGLE | {"traits": ["trustworthy"]})
    assert list(faces.trustworthy[:2]) == [1, 7]


@pytest.mark.parametrize("typo", ["trustwrothy", "trust worthy", "trustworthyy", "trustworthiness"])
def test_a_rare_value_that_is_spelt_almost_like_a_trait_is_refused(read, typo):
    with pytest.raises(RaytraitsError, match=f"row 12: '{typo}' looks like a misspelt"):
        read(TRUST + f"001,{typo},5", **SINGLE | {"traits": ["trustworthy"]})


@pytest.mark.parametrize(
    ("header", "pattern", "raters"),
    [
        ("male_0,male_1,female_0,female_1", r"(male|female)_\d+", 4),
        ("male_0,male_1,female_0,female_1", r"\w+_(\d+)", 4),
        ("na,na,na,na", "(na)", 4),
        ("r1_first,r2_first,r1_again,r02_again", r"r(?P<rater>\d+)_.*", 2),
    ],
)
def test_each_column_is_a_rater_unless_the_pattern_names_one(tmp_path, header, pattern, raters):
    for photo in ("a.jpg", "b.jpg"):
        (tmp_path / photo).touch()
    (tmp_path / "t.csv").write_text(f"id,{header}\na,1,2,3,4\nb,4,5,6,7\n")
    keys = {"image_column": "id", "rater_columns": pattern, "scale": (1, 7), "traits": ["warm"]}
    labelled = read_labels("set", Dataset(images=tmp_path, ratings=tmp_path / "t.csv", **keys))
    assert labelled.sources.single_ratings["warm"].rater.nunique() == raters


@pytest.mark.parametrize(
    "cell",
    [
        "7 - Very much",
        "7-Very",
        "7 (very much)",
        "(7) Very",
        "7. Very",
        "Very much (7)",
        "Very much - 7",
        "Very\n7",
        "7<br>Very",
        "['7']",
        "num_7",
    ],
)
def test_a_choice_with_its_label_is_its_number(read, cell):
    assert read(CLEAN.replace("2.5", f'"{cell}"'), scale=(-2, 10)).warmth[1] == 5.5


@pytest.mark.parametrize(
    "cell", ["4-Mar", "04. Mrz", "May 4", "5 or 6", "3rd", "Very-3", "7?", "about 4.5"]
)
def test_a_date_or_a_doubtful_number_is_no_choice(read, cell):
    with pytest.raises(RaytraitsError, match="is not a number"):
        read(CLEAN.replace("2.5", cell), scale=(-3, 10))


def test_words_have_the_numbers_that_the_user_gives_and_a_scale_can_be_reversed(read):
    table = CLEAN.replace("2.5", "A bit").replace(",10", ",99 - No idea")
    faces = read(table, answers={"a bit": 2.5}, missing="99", reversed="warmth")
    np.testing.assert_equal(faces.warmth.to_numpy(), [7, 5.5, np.nan])


@pytest.mark.parametrize(
    "name",
    [
        "stimuli/set/{}.jpg",
        "C:\\lab\\{}.png",
        "https://example.org/a%20b/{}.jpg?v=2",
        "<img src='x/{}.jpg'>",
    ],
)
def test_paths_through_another_folder_match_by_their_ends(read, name):
    table = f"id,who,warm\n{name.format('a')},A,0\n{name.format('b')},B,10\n"
    assert list(read(table, ["set/a.jpg", "set/b.jpg"]).warmth) == [1, 7]


def test_two_folders_in_the_table_are_not_taken_for_one(read):
    table = "id,who,warm\nx/calm/a.jpg,A,0\nx/calm/b.jpg,B,5\nx/grin/b.jpg,B,10\n"
    faces = read(table, ["calm/a.jpg", "calm/b.jpg", "grin/c.jpg"]).set_index("image")
    assert (faces.warmth["calm/b.jpg"], faces.reason["x/grin/b.jpg"]) == (4, NO_PHOTO)


def test_two_paths_that_end_like_one_photo_are_refused(read):
    with pytest.raises(RaytraitsError, match="may be different photos"):
        read("id,who,warm\ncalm/a.jpg,A,0\ngrin/a.jpg,A,5\n", ["a.jpg"])


def test_only_a_programs_rows_may_stop_short(read):
    table = CLEAN.replace("warm", "warm,HITId,Approve")
    assert list(read(table).warmth) == [1, 2.5, 7]
    with pytest.raises(RaytraitsError, match="row 2 has 3 cells"):
        read(table.replace("HITId", "note"))


def test_a_count_that_is_no_count_is_refused(read):
    with pytest.raises(RaytraitsError, match=r"'2\.5' cannot be a number of raters"):
        read(
            "id,who,warm,sd,n\n1,A,1,4,2.5\n2,B,2,4,3\n",
            norms={"warmth": {"sd": "sd", "count": "n"}},
        )
