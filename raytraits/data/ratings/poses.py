"""Reads the file in which a user corrects poses and marks photos as unusable."""

import pandas as pd

from raytraits.data.photos import PhotoIndex
from raytraits.data.ratings.codes import Locate
from raytraits.data.ratings.entries import place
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
    entries = pd.DataFrame({"name": table.texts("image"), "origin": table.origin})
    entries = entries.assign(row=poses.index, pose=poses.replace("full-frontal", "frontal"))
    entries = entries[~table.texts("pose").map(fold).isin(MISSING)]
    if len(wrong := entries[~entries.pose.isin(POSES)]):
        first = wrong.iloc[0]
        hint = nearest_hint(first.pose, POSES)
        raise RaytraitsError(f"{place(first)}: {first.pose!r} is not a pose; {hint}.")
    matched, unmatched = match(entries, corpus.index.find)
    # A mistyped name would keep the very photo that it was meant to remove.
    _, unknown = match(unmatched.drop(columns="image"), PhotoIndex([*corpus.left_out]).find)
    if len(unknown):
        first = unknown.iloc[0]
        raise RaytraitsError(f"{place(first)}: {first['name']!r} is not a photo of this data set.")
    return per_image(matched, single_ratings=False).pose
