"""How many changed copies of real photos are recognised, and how the search's time grows.

Usage: python benchmarks/copies.py DATA
"""

import re
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from raytraits.data.faces.copies import SIDE, find_copies, fingerprints
from raytraits.data.faces.decoding import decode
from raytraits.data.faces.inspection import inspect_photo
from raytraits.data.faces.landmark_model import find_landmark_model

COPIED = 45
# The last 45 of each set, since the method was chosen on the first 30.
SETS = {
    "London, front": "london/neutral_front/*",
    "London, three-quarter": "london/smiling_left_3quarter/*",
    "London, profile": "london/neutral_left_profile/*",
    "3DSK": "3dsk/images/*/*",
    "AMFD": "amfd/images/**/*.jpg",
    "OMI": "omi/images/*",
}
CHANGES = {
    "mirrored": lambda photo: photo[:, ::-1],
    "trimmed by 14 x 9": lambda photo: photo[9:, 14:],
    "15% darker": lambda photo: (photo * 0.85).astype(np.uint8),
    "grey": lambda photo: photo.mean(2).astype(np.uint8),
    "JPEG quality 30": lambda photo: cv2.imdecode(jpeg(photo, 30), cv2.IMREAD_COLOR),
}


def jpeg(photo, quality=90):
    return cv2.imencode(".jpg", np.ascontiguousarray(photo), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]


def patches(photos):
    model = find_landmark_model(print)
    return np.array(
        [inspect_photo(decode(jpeg(photo).tobytes()), 8, model).patches for photo in photos]
    )


def recognised(data):
    print(f"Copies joined, of {COPIED}:", *CHANGES, "pairs of different people joined", sep=" | ")
    for name, pattern in SETS.items():
        files = sorted(data.glob(pattern))
        people = [re.sub(r"^[NS](?=[FM]-)", "", file.name) for file in files]  # AMFD's expression
        photos = list(map(cv2.imread, files))
        known = fingerprints(originals := patches(photos))
        counts, first = [], len(files) - COPIED
        for change in CHANGES.values():
            pairs = find_copies(patches(map(change, photos[first:])), known)
            counts.append(sum(first + copy == original for copy, original in pairs))
        wrong = sum(people[one] != people[other] for one, other in find_copies(originals, known))
        print(name, *counts, wrong, sep=" | ", flush=True)


def growth():
    """On smooth noise, of which one picture in a hundred is a noisy mirror image of another."""
    rng = np.random.default_rng(0)
    for count in (2_000, 20_000, 200_000):
        coarse = rng.integers(20, 235, (count, 2, 10, 10), np.uint8)
        pictures, copied = coarse.repeat(SIDE // 10, 2).repeat(SIDE // 10, 3), count // 100
        noise = rng.normal(0, 4, pictures[:copied].shape)
        pictures[-copied:] = pictures[:copied, ..., ::-1] + noise
        started = time.process_time()
        pairs = find_copies(pictures, fingerprints(pictures))
        found = len({min(pair) for pair in pairs if abs(pair[0] - pair[1]) == count - copied})
        seconds = time.process_time() - started
        print(f"{count:,} photos: {seconds:.1f} s of CPU time, {found} of {copied} copies found")


if __name__ == "__main__":
    recognised(Path(sys.argv[1]))
    growth()
