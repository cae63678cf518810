"""The average faces of the photos that are predicted lowest and highest."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import pandas as pd
from PIL import Image

from raytraits.data.faces.averaging import Aligned, aligned, average_face
from raytraits.data.faces.decoding import decode
from raytraits.data.faces.landmark_model import find_landmark_model
from raytraits.data.faces.landmarks import find_faces, pose
from raytraits.data.photos import read_photo
from raytraits.progress import Progress
from raytraits.reporting.blocks import Block, Gallery, data_url
from raytraits.results.summary import Results
from raytraits.statistics.cues import subgroups_of

# Each average has a fifth of the people, but so many that none of them can be recognised.
SHARE, FEWEST_PEOPLE, MOST_PEOPLE = 0.2, 15, 50


def averages(results: Results, arm: dict[str, str], photos: Path) -> Iterator[Block]:
    model, rows = find_landmark_model(Progress().say), results.predictions
    rows = rows[(rows[list(arm)] == list(arm.values())).all(axis=1)]
    count = min(max(FEWEST_PEOPLE, round(SHARE * rows.group.nunique())), MOST_PEOPLE)

    subgroups = subgroups_of(results.stored.target_faces)

    @cache
    def frontal(image: str) -> Aligned | None:
        photo = decode(read_photo(photos / image))
        if isinstance(photo, str) or not (faces := find_faces(photo, model)):
            return None
        return aligned(photo, faces[0]) if pose(faces[0]) == "frontal" else None

    def one_each(ranked: list[tuple[str, str]]) -> Iterator[tuple[str, Aligned]]:
        people = set()
        for image, person in ranked:
            if person not in people and (face := frontal(image)):
                people.add(person)
                yield image, face

    yield (
        f"Each average is of one frontal photo of each of {count} people, warped to their mean "
        "shape. It shows what those photos have in common, whether or not the model relies on it."
    )
    for trait, own in rows.groupby("trait", sort=False):
        ranked = list(own.groupby(["image", "group"]).prediction.mean().sort_values().index)
        half = len(ranked) // 2
        ends = {"lowest": ranked[:half], "highest": ranked[::-1][:half]}
        faces = {end: dict(islice(one_each(some), count)) for end, some in ends.items()}
        if min(map(len, faces.values())) < count:
            yield f"There are too few people with frontal photos for an average of {trait}."
            continue
        pictures = [
            (
                data_url(Image.fromarray(average_face([*some.values()])), "jpeg", quality=90),
                "; ".join([f"predicted {end}", *make_up(subgroups.loc[list(some)])]),
            )
            for end, some in faces.items()
        ]
        yield Gallery(f"Perceived {trait}: average faces", pictures)


def make_up(subgroups: pd.DataFrame) -> Iterator[str]:
    for name, column in subgroups.items():
        counts = ", ".join(f"{level} ({count})" for level, count in column.value_counts().items())
        yield f"{name}: {counts}"
