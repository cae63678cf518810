"""How far does a prediction move when a photo changes in a way that should not matter?

Uses every third of London's neutral front photos, whose backgrounds are plain.
Example:  python benchmarks/steadiness.py runs/omi-best DIR
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

import raytraits


def jpeg(photo, quality):
    return cv2.imdecode(cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)


def on_background(photo, colour):
    """Replaces the light grey that is joined to the top corners, and with it some white shirts."""
    plain = ((np.ptp(photo, axis=2) < 14) & (photo.min(2) > 140)).astype(np.uint8)
    _, regions = cv2.connectedComponents(plain)
    behind = np.isin(regions, regions[2, [2, -3]]) & (plain > 0)
    share = cv2.GaussianBlur(behind.astype(np.float32), (3, 3), 0)[..., None]
    return (photo * (1 - share) + share * colour).astype(np.uint8)


CHANGES = {
    "unchanged": lambda photo: photo,
    "mirrored": lambda photo: photo[:, ::-1],
    "JPEG quality 70": lambda photo: jpeg(photo, 70),
    "JPEG quality 30": lambda photo: jpeg(photo, 30),
    "half the size": lambda photo: cv2.resize(photo, None, None, 0.5, 0.5, cv2.INTER_AREA),
    "dark green background": lambda photo: on_background(photo, np.array([50, 90, 40])),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results")
    parser.add_argument("data", type=Path)
    parser.add_argument("--arm")
    given = parser.parse_args()
    paths, rated = sorted(given.data.glob("london/neutral_front/*.jpg"))[::3], {}
    for name, change in CHANGES.items():
        with tempfile.TemporaryDirectory() as folder:
            for path in paths:
                cv2.imwrite(f"{folder}/{path.stem}.png", change(cv2.imread(path)))
            table = raytraits.predict(given.results, folder, arm=given.arm, quiet=True)
        rated[name] = table.set_index("image").filter(regex=r"^perceived_.*(?<!_low)(?<!_high)$")
    base = rated.pop("unchanged")
    print("spread between photos:", base.std().round(2).to_dict())
    for name, table in rated.items():
        moved = (table - base).dropna()
        print(f"{name}, {len(moved)} photos: mean absolute change (mean change; r with unchanged)")
        for trait, own in moved.items():
            likeness = table[trait].corr(base[trait])
            print(f"  {trait}: {own.abs().mean():.2f} ({own.mean():+.2f}; {likeness:.3f})")
