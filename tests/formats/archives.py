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
