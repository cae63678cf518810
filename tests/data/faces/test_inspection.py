from collections import Counter

import cv2
import numpy as np
import pytest

from raytraits.data.drawn.drawing import Looks, draw_face
from raytraits.data.faces import cleaning, landmarks
from raytraits.data.faces.decoding import decode
from raytraits.data.faces.framing import Frame, crop, typical_frame
from raytraits.data.faces.inspection import inspect_photo
from raytraits.data.faces.landmarks import _search_sides


def face(seed=0):
    rng = np.random.default_rng(seed)
    return draw_face(Looks.random(rng), 0.5, rng)


def jpeg(photo, quality=95):
    return cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


@pytest.fixture
def inspect(landmark_model):
    return lambda content, frame=None: inspect_photo(decode(content), 32, landmark_model, frame)


def test_alignment_undoes_tilt_size_and_position(inspect):
    upright = inspect(jpeg(face()))
    assert (upright.finding, upright.pose, upright.crop.shape) == (
        "one_face",
        "frontal",
        (32, 32, 3),
    )
    assert upright.crop[16, 10, 0] > upright.crop[16, 10, 2]  # skin is red first: RGB, not BGR
    matrix = cv2.getRotationMatrix2D((100, 100), 12, 2.5) + np.array([[0, 0, 420], [0, 0, 230]])
    moved = inspect(
        jpeg(cv2.warpAffine(face(), matrix, (900, 700), borderMode=cv2.BORDER_REPLICATE))
    )
    assert np.abs(moved.crop.astype(int) - upright.crop).mean() < 8


def test_a_small_face_is_found_by_a_closer_look(inspect):
    photo = cv2.copyMakeBorder(face(), 500, 500, 700, 700, cv2.BORDER_REPLICATE)
    assert inspect(jpeg(photo)).finding == "one_face"


def test_each_flaw_is_named(inspect):
    stripes = np.tile(np.arange(200, dtype=np.uint8), (200, 1))
    photos = {
        "several_faces": jpeg(np.hstack([face(0), face(1)])),
        "cut_off": jpeg(face()[:152]),
        "no_face": jpeg(stripes),
        "blank": jpeg(face() // 30),
        "unreadable": jpeg(face())[:3000],
    }
    assert [inspect(content).finding for content in photos.values()] == list(photos)
    assert inspect(b"").finding == inspect(b"text").finding == "unreadable"


def test_the_whole_photo_frame_is_a_plain_resize():
    plain = cv2.resize(face(), (50, 50), interpolation=cv2.INTER_AREA)
    assert np.abs(crop(face(), Frame(), 50).astype(int) - plain).max() <= 1


def test_a_faceless_photo_is_framed_like_the_others():
    frames = [Frame(0.4, 0.5, 0.6, 0.1), Frame(0.5, 0.4, 0.7, 0.2), Frame(0.9, 0.3, 0.2, 0.3)]
    assert typical_frame(frames) == Frame(0.5, 0.4, 0.6, 0.0)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("neutral_front", ("one_face", "frontal")),
        ("smiling_left_3quarter", ("one_face", "off-frontal")),
        ("neutral_right_profile", ("no_face", "")),
    ],
)
def test_londons_views_are_told_apart(inspect, real_data, view, expected):
    found = [
        inspect(path.read_bytes()) for path in sorted((real_data / "london" / view).glob("*"))[:20]
    ]
    assert Counter((photo.finding, photo.pose) for photo in found)[expected] >= 18


def test_a_small_face_in_a_fifty_megapixel_photo_is_found_and_cut_alike(inspect):
    twice = cv2.resize(face(), (400, 400))
    photo = cv2.copyMakeBorder(twice, 2000, 3373, 5000, 3260, cv2.BORDER_REPLICATE)
    found = inspect(jpeg(photo))
    assert found.finding == "one_face"
    assert np.abs(found.crop.astype(int) - inspect(jpeg(face())).crop).mean() < 8


def test_a_tight_grey_crop_is_found(inspect):
    assert inspect(jpeg(face()[35:185, 35:165, 1])).finding == "one_face"


@pytest.mark.parametrize(
    ("finding", "pose", "expected"),
    [
        ("one_face", "frontal", ("kept", "")),
        ("one_face", "off-frontal", ("dropped", cleaning.OTHER_POSE)),
        ("one_face", "unusable", ("dropped", cleaning.MARKED_UNUSABLE)),
        ("no_face", "", ("dropped", cleaning.OTHER_POSE)),
        ("several_faces", "frontal", ("dropped", "several faces found")),
    ],
)
def test_poses_and_flaws_decide_a_photos_status(finding, pose, expected):
    assert cleaning.keep_or_drop(finding, pose, keep=["no_face"], poses=["frontal"]) == expected


@pytest.mark.parametrize("longer, least_face", [(200, 40), (600, 40), (1500, 80), (6400, 100)])
def test_the_last_search_is_close_enough_for_the_smallest_face_promised(longer, least_face):
    assert least_face * _search_sides(longer)[-1] / longer >= 80  # the side of dlib's window


def turned(inspect, photos, quarters):
    return {inspect(jpeg(np.rot90(photo, quarters).copy())).finding for photo in photos}


@pytest.mark.parametrize("folder", ["amfd", "omi"])
def test_a_real_face_upside_down_or_on_its_side_is_no_face(inspect, real_data, folder):
    photos = [cv2.imread(path) for path in sorted((real_data / folder).rglob("*.jpg"))[:16]]
    photos.append(cv2.imread(real_data / "omi/images/413.jpg"))  # dlib finds a face within it
    assert "no_face" not in turned(inspect, photos, 0)
    assert all(turned(inspect, photos, quarters) == {"no_face"} for quarters in (1, 2, 3))


def test_a_drawn_face_upside_down_is_no_face_though_dlib_finds_some(inspect, monkeypatch):
    photos = [face(seed) for seed in range(30)]
    assert turned(inspect, photos, 0) == {"one_face"} and turned(inspect, photos, 2) == {"no_face"}
    monkeypatch.setattr(landmarks, "SURELY_UPRIGHT", 0)
    assert "one_face" in turned(inspect, photos, 2)
