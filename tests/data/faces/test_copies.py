import cv2
import numpy as np
import pytest

from raytraits.data.drawn.drawing import Looks, draw_face
from raytraits.data.faces import copies
from raytraits.data.faces.copies import find_copies, fingerprints
from raytraits.data.faces.decoding import decode
from raytraits.data.faces.inspection import inspect_photo

CHANGES = {
    "mirrored": lambda photo: photo[:, ::-1],
    "trimmed": lambda photo: photo[9:, 14:],
    "darker": lambda photo: (photo * 0.85).astype(np.uint8),
    "grey": lambda photo: photo.mean(2).astype(np.uint8),
    "recompressed": lambda photo: cv2.imdecode(jpeg(photo, 40), cv2.IMREAD_COLOR),
    "smaller": lambda photo: cv2.resize(photo, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA),
}


def jpeg(photo, quality=90):
    return cv2.imencode(".jpg", np.ascontiguousarray(photo), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]


def drawn(count):
    rng = np.random.default_rng(1)
    return [draw_face(Looks.random(rng), rng.uniform(-1, 1), rng) for _ in range(count)]


def read(folder, pattern="**/*.jpg"):
    return [cv2.imread(path) for path in sorted(folder.glob(pattern))]


@pytest.fixture
def patches(landmark_model):
    def of(photos):
        found = (
            inspect_photo(decode(jpeg(photo).tobytes()), 8, landmark_model) for photo in photos
        )
        return np.array([one.patches for one in found])

    return of


def assert_copies_join_their_originals(photos, patches, count, least):
    known = fingerprints(patches(photos))
    for name, change in CHANGES.items():
        pairs = find_copies(patches(map(change, photos[:count])), known)
        assert all(copy == original for copy, original in pairs), name
        assert len(pairs) >= least, name


def test_copies_of_drawn_faces_are_recognised(patches):
    assert_copies_join_their_originals(drawn(60), patches, 20, least=18)


def test_copies_of_real_photos_are_recognised(patches, real_data):
    photos = read(real_data / "london" / "neutral_front")
    assert_copies_join_their_originals(photos, patches, 45, least=43)


def test_copies_of_profiles_with_no_face_found_are_recognised(patches, real_data):
    photos = read(real_data / "london" / "neutral_right_profile")[:16]
    assert_copies_join_their_originals(photos, patches, 6, least=5)


def test_different_people_in_one_studio_stay_apart(patches, real_data):
    folders = ["london/smiling_front", "3dsk"]
    photos = [photo for folder in folders for photo in read(real_data / folder)]
    found = patches([*photos, *read(real_data / "amfd", "**/N*"), *read(real_data / "omi")[:200]])
    assert find_copies(found, fingerprints(found)) == [(row, row) for row in range(511)]


def test_small_faces_before_one_busy_background_stay_apart(patches):
    wall = cv2.resize(np.random.default_rng(0).integers(0, 255, (6, 8, 3), np.uint8), (640, 480))
    photos = [wall.copy() for _ in range(6)]
    for photo, face in zip(photos, drawn(6), strict=True):
        photo[200:300, 250:350] = cv2.resize(face, (100, 100))
    found = patches(photos)
    assert find_copies(found, fingerprints(found)) == [(row, row) for row in range(6)]


def test_a_large_set_is_searched_with_trees_and_its_copies_are_still_found(monkeypatch):
    monkeypatch.setattr(copies, "LEAF_SIZE", 128)
    rng = np.random.default_rng(0)
    coarse = rng.integers(20, 235, (2000, 2, 10, 10), np.uint8)
    originals = coarse.repeat(copies.SIDE // 10, 2).repeat(copies.SIDE // 10, 3)
    noisy = (originals[:200, ..., ::-1] + rng.normal(0, 4, originals[:200].shape)).astype(np.uint8)
    compared, leaves = [], copies._leaves

    def counted(*arguments):
        for rows, columns in leaves(*arguments):
            compared.append(len(columns))
            yield rows, columns

    monkeypatch.setattr(copies, "_leaves", counted)
    assert find_copies(noisy, fingerprints(originals)) == [(row, row) for row in range(200)]
    assert max(compared) <= 128
