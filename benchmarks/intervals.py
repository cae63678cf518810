"""Do predict's 90% intervals cover 90% of OMI faces that took no part in training or calibration?

Trains an untuned study on half of the faces and rates the other half, then swaps the halves.
Example:  python benchmarks/intervals.py DIR
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import raytraits

TRAITS = ("attractiveness", "dominance", "trustworthiness")


def on_other_half(data: Path, half: int, out: str) -> pd.DataFrame:
    def photos(parity: int) -> dict[str, object]:
        return {"datasets.omi.include": [f"*[{'02468' if parity else '13579'}].jpg"]}

    untuned = {"regimes": {"baseline": []}, "trials": 0, "ceiling_from": None}
    results = raytraits.tune("omi", data=data, out=out, overrides=untuned | photos(half))
    rows = raytraits.evaluate(results.folder, "omi", data=data, out=out, overrides=photos(1 - half))
    return rows.predictions[rows.predictions.left_out == ""]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        out = sys.argv[2] if len(sys.argv) > 2 else scratch
        faces = pd.concat([on_other_half(Path(sys.argv[1]), half, out) for half in (0, 1)])
    print(f"{len(faces)} faces, {faces.unlike_training.mean():.1%} marked unlike the training set")
    for trait in TRAITS:
        low, high = faces[f"perceived_{trait}_low"], faces[f"perceived_{trait}_high"]
        covered = faces[f"rated_{trait}"].between(low, high).mean()
        print(f"{trait}: {covered:.1%} covered, mean width {(high - low).mean():.2f}")
