import numpy as np
import pytest

from raytraits import RaytraitsError
from raytraits.data.ratings.labels import NO_PHOTO, read_labels
from raytraits.study.dataset import Dataset
from tests import corpora
from tests.corpora import Studio, joined


@pytest.fixture
def read(tmp_path):
    def read(layout, root, ratings=None, files=None, **keys):
        if not (tmp_path / root).exists():
            getattr(corpora, f"write_{layout}")(tmp_path, Studio(empty=True), **files or {})
        stated = {
            "layout": layout,
            "root": tmp_path / root,
            "ratings": ratings and tmp_path / ratings,
        }
        return joined(read_labels(layout, Dataset(**stated | keys)))

    return read


def usable(faces):
    return faces[faces.reason == ""]


def test_kdef_joins_a_persons_sessions_mends_a_name_and_skips_the_averages(read):
    faces = read("kdef", "KDEF", "kdef-ratings.csv").set_index("image")
    assert usable(faces).groupby("person").size().tolist() == [3] * 10
    assert list(faces.index[faces.reason != ""]) == ["AKDEF/FEMALE/FNES.JPG"]
    assert list(faces.index[faces.person == "M31"]) == [
        "KDEF/AM31/AM31H.JPG",
        "KDEF/AM31/AM31NES.JPG",
        "KDEF/BM31/BM31HAS.JPG",
    ]
    assert list(faces.filter(like="subgroup:").loc["KDEF/AM31/AM31H.JPG"]) == ["M", "SU", "HR"]


@pytest.mark.parametrize("kaggle", [False, True])
def test_celeba_offers_its_attributes_or_attractiveness_for_the_photos_at_hand(read, kaggle):
    faces = read("celeba", "CelebA", files={"kaggle": kaggle})
    assert list(faces.columns[3:]) == corpora.CELEBA_ATTRIBUTES
    assert list(faces.reason) == [""] * 12 + [NO_PHOTO] * 12
    assert list(faces.Smiling[:3]) == [1, 1, 0]
    assert usable(faces).person.nunique() == (12 if kaggle else 6)
    assert list(read("celeba", "CelebA", traits=["attractiveness"]).attractiveness[:2]) == [7, 1]
    assert list(read("celeba", "CelebA", attributes=["Smiling"]).columns[3:]) == ["Smiling"]


def test_aflw_keeps_every_row_of_both_lists_and_each_face_once(read):
    faces = usable(read("aflw", "AFLW"))
    by_number = faces.set_index(faces.image.str.extract(r"face(\d+)")[0].astype(int)).sort_index()
    assert list(by_number.index) == list(range(1, 11))
    np.testing.assert_allclose(
        by_number.loc[[1, 5, 10], ["dominance", "trustworthiness"]],
        [[np.nan, 1.3], [2.5, 2.5], [4, np.nan]],
    )
    assert usable(read("aflw", "AFLW", scale=(0, 2))).dominance.max() == 3 * 0.5 + 1


def test_bfd_takes_agency_for_dominance_and_communion_for_trust(read):
    faces = read("bfd", "BFD", "bfd-ratings.csv")
    assert faces[["dominance", "trustworthiness"]].iloc[0].tolist() == [2.5, 5.5]


@pytest.mark.parametrize("old", [False, True])
def test_cfd_rates_the_neutral_photo_in_both_versions(read, old):
    faces = usable(read("cfd", "CFD", files={"old": old}))
    assert faces.fillna(0).drop(columns="reason").to_numpy().tolist() == [
        ["CFD/AF-200/CFD-AF-200-21-N.jpg", "AF-200", 1, 2.5, 6],
        ["CFD/AF-201/CFD-AF-201-22-N.jpg", "AF-201", 2, 5, 5],
        ["CFD/AF-202/CFD-AF-202-23-N.jpg", "AF-202", 3, 0, 4],
    ]


@pytest.mark.parametrize(
    ("layout", "missing"), [("celeba", "list_attr_celeba.txt"), ("aflw", "Annotations")]
)
def test_a_wrong_root_says_what_it_lacks(read, tmp_path, layout, missing):
    (tmp_path / "wrong").mkdir()
    with pytest.raises(RaytraitsError, match=f"holds no {missing}"):
        read(layout, "wrong")


def test_omi_has_all_its_attributes_three_of_them_under_the_usual_names(real_data):
    dataset = Dataset(layout="omi", root=real_data / "omi")
    faces = usable(joined(read_labels("omi", dataset))).set_index("image")
    assert (len(faces), faces.person.nunique(), len(dataset.traits)) == (1004, 1004, 34)
    assert faces.dominance["1.jpg"] == pytest.approx(1 + 6 * 0.7977142857)
    assert faces.outdoors["1.jpg"] == pytest.approx(1 + 6 * 0.83925)


def test_omis_people_are_in_no_target_and_its_traits_can_be_chosen():
    dataset = Dataset(layout="omi", root="omi", traits=["dominance", "smart"])
    assert dataset.traits == {"dominance": "dominant", "smart": "smart"}
    assert dataset.names_people and not dataset.may_share_people("mine", is_target=True)
    assert "CC BY-NC-SA 4.0" in dataset.licence


def test_amfd_gives_each_row_to_its_expression_with_its_count_and_variance(read, tmp_path):
    (tmp_path / "amfd/images").mkdir(parents=True)
    for photo in ("NF-1001", "SF-1001", "SM-1002"):
        (tmp_path / f"amfd/images/{photo}.jpg").touch()
    rows = "1001,1,5,2,40\n1001,0,3,1,50\n1002,0,1,1,9\n1002,1,6,0.5,30\n"
    (tmp_path / "amfd/AMFD_norms.csv").write_text(
        "PhotoID,FType,Trust_mean,Trust_sd,Trust_nu\n" + rows
    )
    faces = read("amfd", "amfd", traits=["trustworthiness"])
    columns = ["person", "trustworthiness", "count:trustworthiness", "variance:trustworthiness"]
    assert usable(faces)[[*columns, "subgroup:expression"]].to_numpy().tolist() == [
        ["1001", 3, 50, 1, "neutral"],
        ["1001", 5, 40, 4, "smiling"],
        ["1002", 6, 30, 0.25, "smiling"],
    ]
    assert list(faces.image[faces.reason == NO_PHOTO]) == ["1002 (N[FM]-*)"]


def test_amfd_as_published(real_data):
    faces = joined(read_labels("amfd", Dataset(layout="amfd", root=real_data / "amfd")))
    assert (len(usable(faces)), len(faces), faces.person.nunique()) == (219, 219, 110)
    trust = faces.set_index("image").trustworthiness
    assert [trust["NF-1001.jpg"], trust["SF-1001.jpg"]] == pytest.approx([3.84, 4.73])
    for trait, expected in {"attractiveness": 0.91, "trustworthiness": 0.89}.items():
        noise = (faces[f"variance:{trait}"] / faces[f"count:{trait}"]).mean()
        assert 1 - noise / faces[trait].var() == pytest.approx(expected, abs=0.005)
