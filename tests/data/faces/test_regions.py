"""The masks of regions, and the average of faces."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from raytraits.data.drawn.drawing import Looks, draw_face
from raytraits.data.faces import measures, regions
from raytraits.data.faces.averaging import aligned, average_face
from raytraits.data.faces.framing import Frame, frame_around
from raytraits.data.faces.landmarks import LEFT_EYE, RIGHT_EYE, find_faces
from raytraits.data.faces.regions import ALONE, HIDDEN, REGIONS, Face, Mask, lay_out
from raytraits.data.faces.views import view
from raytraits.models.readings import Embedding, Encoder

BOTH_CROPS = Embedding(Encoder("", None, "", 96), ("wide", "tight"))


def drawn(looks, smile, seed):
    photo = draw_face(looks, smile, np.random.default_rng(seed))
    return cv2.copyMakeBorder(photo, 0, 0, 10, 40, cv2.BORDER_REPLICATE)


@pytest.fixture(scope="module")
def people(landmark_model):
    """Each person's looks, photo and face."""
    found = []
    for seed in range(12):
        looks = Looks.random(np.random.default_rng(seed))
        photo = drawn(looks, (-1) ** seed, seed)
        (points,) = find_faces(photo, landmark_model)
        found.append(
            (looks, photo, Face(frame_around(points, *photo.shape[:2]), points, str(seed)))
        )
    return found


def seen(photo, layout, shown):
    return view(BOTH_CROPS, photo[..., ::-1], layout[0], None, mask=Mask(layout[1], shown)).astype(
        int
    )


def test_a_change_to_one_region_shows_there_and_nowhere_else(people):
    layouts = lay_out([face for _, _, face in people])
    for seed, (looks, photo, _) in list(enumerate(people))[:4]:
        changed = {
            "mouth": drawn(looks, -((-1) ** seed), seed),
            "eyes": drawn(replace(looks, eye_size=-looks.eye_size * 0.5 - 0.5), (-1) ** seed, seed),
        }
        for region, other in changed.items():
            for shown, differs in ((ALONE[region], True), (HIDDEN[region], False)):
                gap = seen(photo, layouts[seed], shown) - seen(other, layouts[seed], shown)
                assert (np.abs(gap).max((1, 2, 3)) > 20).tolist() == [differs] * 2


def test_the_regions_make_up_the_whole_photo(people):
    photo, layout = people[0][1], lay_out([face for _, _, face in people])[0]
    parts = sum(seen(photo, layout, ALONE[region]) - regions.GREY for region in REGIONS)
    assert (parts + regions.GREY != seen(photo, layout, REGIONS)).mean() < 0.002


def test_neither_the_frame_nor_the_mask_gives_a_smile_away(people):
    faces = [face for _, _, face in people]
    points = faces[0].landmarks.copy()
    points[[48, 54], 1] += 6
    frowning = Face(frame_around(points, 200, 250), points, "0")
    assert frowning.frame != faces[0].frame and frowning.shape == (200, 250)
    first, *others, last = lay_out([*faces, frowning])
    assert first == last and {reaches for _, reaches in others} == {first[1]}


@pytest.mark.parametrize(("turners", "own_mask"), [(1, False), (14, False), (15, True)])
def test_a_head_turn_is_masked_only_with_enough_people_and_a_faceless_photo_never(
    people, turners, own_mask
):
    faces = [replace(face, person=str(at)) for at, (_, _, face) in enumerate(people * 2)]
    points = faces[0].landmarks.copy()
    points[27:36, 0] += 25
    turned = [Face(frame_around(points, 200, 250), points, str(at % turners)) for at in range(30)]
    layouts = lay_out([*faces, *turned])
    assert layouts[: len(faces)] == lay_out(faces)
    assert layouts[-1][1] != layouts[0][1]
    masked = regions.can_be_masked([*faces, *turned, Face(Frame(), None, "0")])
    assert list(masked) == [True] * len(faces) + [own_mask] * 30 + [False]


def test_a_measure_needs_every_region_that_it_spans():
    def names(shown):
        return set(np.array(measures.NAMES)[regions.measures_in(shown)])

    assert names(REGIONS) == set(measures.NAMES) and not names(ALONE["surroundings"])
    assert not any("mouth" in name or "lip" in name for name in names(HIDDEN["mouth"]))
    assert not any("skin" in name for name in names(HIDDEN["outline"]))
    assert names(ALONE["nose"]) == {"nose length", "nose width", "nose tip raised"}
    assert {"eyes to chin", "skin redness", "jaw width"} < names(ALONE["outline"])
    assert {"brow arch", "lower lid droop", "gap between brows"} < names(ALONE["eyes"])


def test_an_average_has_every_faces_features_at_their_mean_place(people):
    faces = [aligned(photo, face.landmarks) for _, photo, face in people]
    marked = []
    for pixels, points in faces:
        dots = np.zeros_like(pixels)
        for point in points[[8, 48]].round().astype(int).tolist():
            cv2.circle(dots, point, 4, (255,) * 3, -1)
        marked.append((dots, points))
    mean = np.mean([points for _, points in faces], 0)
    x, y = mean[[8, 48]].round().astype(int).T
    assert average_face(marked)[y, x].min() > 240
    assert np.mean([dots for dots, _ in marked], 0)[y, x].max() < 200
    x, y = np.array([mean[eye].mean(0) for eye in (LEFT_EYE, RIGHT_EYE)]).round().astype(int).T
    assert average_face(faces)[y, x].max() < 100  # the pupils
