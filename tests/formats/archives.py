"""Unpacks what an earlier release stored."""

import shutil
import tarfile
from pathlib import Path


def unpacked(release, folder):
    with tarfile.open(Path(__file__).with_name(f"release-{release}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def copy_encoders(lab, models):
    for encoder in lab.glob("tiny-*"):
        shutil.copytree(encoder, models / "encoders" / encoder.name)


def as_released(rated):
    """Take out of `predict`'s notes the scale, which an earlier model's ratings must name."""
    scale = "; scale: 1 to 7, to which the raters' own scale was mapped"
    assert (rated.note.str.contains(scale) | rated.note.str.startswith("probability")).all()
    return rated.assign(note=rated.note.str.replace(scale, ""))
