"""Reads the file in which a user corrects poses and marks photos as unusable."""

import pandas as pd

from raytraits.data.photos import PhotoIndex, named_photos
from raytraits.data.ratings.codes import Locate
from raytraits.data.ratings.entries import fact_entries, place
from raytraits.data.ratings.layouts import Corpus
from raytraits.data.ratings.matching import match, per_image
from raytraits.data.ratings.tables import read_table
from raytraits.data.text import MISSING, fold
from raytraits.errors import RaytraitsError, nearest_hint

UNUSABLE = "unusable"
POSES = ("frontal", "off-frontal", UNUSABLE)


def stated_poses(corpus: Corpus, locate: Locate) -> pd.Series:
    """Return the pose of each photo that the pose file lists."""
    if corpus.dataset.pose_file is None:
        return pd.Series(dtype=str)
    table = read_table(locate(corpus.dataset.pose_file), ["image", "pose"])
    poses = table.texts("pose").map(fold).str.replace("[ _]", "-", regex=True)
    table = table.only(~table.texts("pose").map(fold).isin(MISSING))
    poses = poses.replace("full-frontal", "frontal")[table.cells.index]
    if (wrong := ~poses.isin(POSES)).any():
        pose = poses[row := wrong.index[wrong][0]]
        hint = nearest_hint(pose, POSES)
        raise RaytraitsError(f"{table.place(row)}: {pose!r} is not a pose; {hint}.")
    entries = match(fact_entries(table, "image", {"pose": poses}), corpus.index.find)
    # A mistyped name would keep the very photo that it was meant to remove.
    left_out = PhotoIndex([*corpus.left_out])
    for _, entry in entries[~entries.found].iterrows():
        if not named_photos([entry["name"]], left_out.find):
            raise RaytraitsError(
                f"{place(entry)}: {entry['name']!r} is not a photo of this data set."
            )
    return per_image(entries[entries.found]).get("pose", pd.Series(dtype=str))
