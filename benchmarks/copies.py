"""How many changed copies of real photos are recognised, how the search's time grows, and how much
of a face can be redrawn from what a model stores.

Usage: python benchmarks/copies.py DATA [PICTURE.png]
The picture shows real faces beside what was redrawn. Do not commit it.
"""

import re
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from raytraits.data.faces.codes import LEVELS, STEP, encode, recognise
from raytraits.data.faces.copies import FACE, SIDE, SUMS, WHOLE, find_copies, fingerprints
from raytraits.data.faces.decoding import decode
from raytraits.data.faces.inspection import inspect_photo
from raytraits.data.faces.landmark_model import find_landmark_model
from raytraits.inference.looks import measure_looks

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


def inspected(photos):
    model = find_landmark_model(print)
    return [inspect_photo(decode(jpeg(photo).tobytes()), SIDE, model) for photo in photos]


def patches(photos):
    return np.array([one.patches for one in inspected(photos)])


def person(file):
    """Without AMFD's expression and London's view."""
    return re.sub(r"^[NS](?=[FM]-)|(?<=^\d{3})_\d\d(?=\.)", "", file.name)


def recognised(data):
    print(f"Copies found in a study/by a model, of {COPIED}:", *CHANGES, "wrong pairs", sep=" | ")
    for name, pattern in SETS.items():
        files = sorted(data.glob(pattern))
        people, photos = list(map(person, files)), list(map(cv2.imread, files))
        known = fingerprints(originals := patches(photos))
        counts, first = [], len(files) - COPIED
        for change in CHANGES.values():
            changed = patches(map(change, photos[first:]))
            joined = sum(first + copy == original for copy, original in find_copies(changed, known))
            counts.append(f"{joined}/{recognise(changed, *encode(known)).sum()}")
        wrong = sum(people[one] != people[other] for one, other in find_copies(originals, known))
        print(name, *counts, wrong, sep=" | ", flush=True)


def strangers(people, found):
    """Each half of the people against the codes of the other half."""
    every, wrong = np.array([one.patches for one in found]), 0
    for half in (people % 2 == 0, people % 2 == 1):
        wrong += recognise(every[half], *encode(fingerprints(every[~half]))).sum()
    print(f"Taken for training photos: {wrong} of {half.sum():,} + {(~half).sum():,} strangers")


def linear(known, faces, given):
    """Predict faces, less the mean face, from what is stored of them."""
    known, given = known - known.mean(0), given - known.mean(0)
    products = known.T @ known
    penalty = 0.05 * products.diagonal().mean() * np.eye(len(products))
    return given @ np.linalg.solve(products + penalty, known.T @ faces)


def kernel(known, faces, given):
    apart = cdist(known, known, "sqeuclidean")
    width = np.median(apart) / 2
    weights = np.linalg.solve(np.exp(-apart / width) + 0.3 * np.eye(len(known)), faces)
    return np.exp(-cdist(given, known, "sqeuclidean") / width) @ weights


def unwrapped(codes, known, beam=200):
    """Guess the lost multiples of the step: search for the likeliest fingerprint with each code."""
    mean, root = known.mean(0), np.linalg.cholesky(np.cov(known.T) + 1e-4 * np.eye(SUMS))
    for remainders in codes * (STEP / LEVELS):
        paths = np.zeros((1, 0))
        for i in range(SUMS):
            gap = (remainders[i] - mean[i] - paths @ root[i, :i] + STEP / 2) % STEP - STEP / 2
            last = (gap[:, None] + [-STEP, 0, STEP]).ravel() / root[i, i]
            paths = np.column_stack([paths.repeat(3, 0), last])
            paths = paths[np.argsort(np.square(paths).sum(1))[:beam]]
        yield mean + root @ paths[0]


def redrawn(every, people, view):
    """Return a fifth of the people's patches, as they are and as each method redraws them."""
    present = every[:, view].any((1, 2))
    every, tested = every[present], people[present] % 5 == 0
    faces = every[:, view].reshape(len(every), -1).astype(float)
    faces = (faces - faces.mean(1, keepdims=True)) / faces.std(1, keepdims=True)  # shape, not tone
    mean, prints = faces[~tested].mean(0), fingerprints(every)
    codes = np.array([encode(one[None])[0][0, view] for one in prints])  # in the photos' order
    sums, angles = prints[:, view].astype(float), codes * (2 * np.pi / LEVELS)
    waves = np.hstack([np.cos(angles), np.sin(angles)])
    guessed = np.array(list(unwrapped(codes[tested], sums[~tested])))
    methods = {
        "fingerprint, linear": (linear, sums, sums[tested]),
        "fingerprint, kernel": (kernel, sums, sums[tested]),
        "code, linear": (linear, waves, waves[tested]),
        "code, kernel": (kernel, waves, waves[tested]),
        "code, multiples guessed": (linear, sums, guessed),
    }
    drawn = {
        name: fit(stored[~tested], faces[~tested] - mean, given)
        for name, (fit, stored, given) in methods.items()
    }
    right = (np.linalg.norm(guessed - sums[tested], axis=1) < 2 * STEP).sum()
    return faces[tested] - mean, drawn, mean, right


def share_redrawn(truth, guess):
    """Beyond the mean face, and at the guess's best contrast, so that overfitting hides no leak."""
    return max(0, np.vdot(truth, guess)) ** 2 / (np.vdot(truth, truth) * np.vdot(guess, guess))


def leak(people, found, picture):
    every, rows = np.array([one.patches for one in found]), []
    for name, view in (("Aligned faces", FACE), ("Whole pictures", WHOLE)):
        truth, drawn, mean, right = redrawn(every, people, view)
        print(f"{name}, share of variance redrawn ({right} of {len(truth)} codes were unwrapped):")
        for method, guess in drawn.items():
            print(f"  {method}: {share_redrawn(truth, guess):.1%}")
        for faces in (truth, *drawn.values()):
            rows.append(np.hstack((mean + faces[:: len(faces) // 14][:14]).reshape(-1, SIDE, SIDE)))
    if picture:
        grey = (128 + 55 * np.vstack(rows)).clip(0, 255).astype(np.uint8)
        cv2.imwrite(picture, cv2.resize(grey, None, fx=2, fy=2))


def leak_of_looks(people, found):
    """Redraw each face from the mean looks of a set of 30 that it is in, and from its own."""
    usable = [row for row, one in enumerate(found) if one.crop is not None]
    own, tested = measure_looks([found[row].crop for row in usable]), people[usable] % 5 == 0
    faces = np.array([found[row].patches[FACE].ravel() for row in usable], float)
    faces = (faces - faces.mean(1, keepdims=True)) / faces.std(1, keepdims=True)
    faces -= faces[~tested].mean(0)
    others = np.random.default_rng(0).choice(own[~tested], (len(own), 29)).sum(1)
    for name, looks in (("the mean looks of 30", (own + others) / 30), ("its own looks", own)):
        looks = looks / looks.std(0)
        guess = kernel(looks[~tested], faces[~tested], looks[tested])
        print(f"Redrawn from {name}: {share_redrawn(faces[tested], guess):.1%}")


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
    stored, started = encode(fingerprints(pictures[:1000])), time.process_time()
    found, seconds = recognise(pictures[1000:], *stored).sum(), time.process_time() - started
    print(f"The others against codes of 1,000: {seconds:.0f} s, {found} found of 1,000 copies")


if __name__ == "__main__":
    recognised(data := Path(sys.argv[1]))
    sets = ("london", "3dsk", "amfd", "omi")
    files = sorted(file for name in sets for file in data.glob(f"{name}/**/*.jpg"))
    people = np.unique(list(map(person, files)), return_inverse=True)[1]
    found = inspected(map(cv2.imread, files))
    strangers(people, found)
    leak(people, found, sys.argv[2] if len(sys.argv) > 2 else None)
    leak_of_looks(people, found)
    growth()
