"""Which photos get predict's 90% intervals, and do these cover 90% of new OMI faces?

python benchmarks/intervals.py DIR withheld
    How often the intervals are withheld from the same lab's photos and from other labs'.
python benchmarks/intervals.py DIR covered [OUT]
    Trains an untuned study on half of OMI and rates the other half, then swaps the halves.
"""

import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

import raytraits
from raytraits.data.faces.decoding import decode
from raytraits.data.faces.inspection import inspect_photo
from raytraits.data.faces.landmark_model import find_landmark_model
from raytraits.inference.looks import describe_looks, differ_as_a_whole, measure_looks

TRAITS = ("attractiveness", "dominance", "trustworthiness")
SETS = {"OMI": "omi/images/*", "3DSK": "3dsk/**/*.jpg", "AMFD": "amfd/**/*.jpg"}
SETS["London"] = "london/*_front/*"  # like AMFD, two photos of each person
TRAINED, GIVEN, DRAWS = (15, 30, 50, 100, 500), (1, 4, 10, 30, None), 100


def crops_and_people(files: list[Path]) -> tuple[np.ndarray, np.ndarray]:
    model = find_landmark_model(print)
    crops = {file: inspect_photo(decode(file.read_bytes()), 64, model).crop for file in files}
    crops = {file: crop for file, crop in crops.items() if crop is not None}
    names = [re.sub(r"^[NS](?=[FM]-)|_\d\d$", "", file.stem) for file in crops]
    return np.array(list(crops.values())), np.unique(names, return_inverse=True)[1]


def looks_of(crops: np.ndarray, people: np.ndarray) -> dict[str, np.ndarray]:
    folds = [people % 5 == fold for fold in range(5)]
    return describe_looks(crops, [(np.flatnonzero(~fold), np.flatnonzero(fold)) for fold in folds])


def withheld(data: Path) -> None:
    sets = {name: crops_and_people(sorted(data.glob(pattern))) for name, pattern in SETS.items()}
    measures = {name: measure_looks(crops) for name, (crops, _) in sets.items()}
    rng, calls = np.random.default_rng(1), defaultdict(list)
    for _ in range(DRAWS):
        place = {name: rng.permutation(who.max() + 1)[who] for name, (_, who) in sets.items()}
        # A person's photos stay together.
        shuffled = {name: measures[name][np.argsort(place[name])] for name in sets}
        for name, (crops, people) in sets.items():
            for size in (size for size in TRAINED if 2 * size <= people.max() + 1):
                trained = place[name] < size
                looks = looks_of(crops[trained], place[name][trained])
                own = shuffled[name][trained.sum() :]
                given = {(name, str(count or "all")): own[:count] for count in GIVEN}
                for other in (other for other in sets if other != name):
                    theirs = shuffled[other]
                    given |= {(other, str(count or "all")): theirs[:count] for count in GIVEN}
                    given[other, "50 among 100"] = np.vstack([own[:50], theirs[:50]])
                    given[other, "16 among 64"] = np.vstack([own[:48], theirs[:16]])
                for (source, count), photos in given.items():
                    calls[name, size, source, count].append(differ_as_a_whole(photos, looks))
    rows = [(*key, 100 * np.mean(decisions)) for key, decisions in calls.items()]
    table = pd.DataFrame(rows, columns=["trained on", "people", "given", "photos", "withheld"])
    table["lab"] = np.where(table["trained on"] == table.given, "same", "other")
    print("Percent of calls that get no intervals")
    for index in (["trained on", "people", "given"], ["lab", "people"]):
        shares = table.pivot_table("withheld", index, "photos", sort=False)
        print(shares.to_string(float_format="{:.0f}".format, na_rep=""))


def on_other_half(data: Path, half: int, out: str) -> pd.DataFrame:
    def photos(parity: int) -> dict[str, object]:
        return {"datasets.omi.include": [f"*[{'02468' if parity else '13579'}].jpg"]}

    untuned = {"regimes": {"baseline": []}, "trials": 0, "ceiling_from": None}
    results = raytraits.tune("omi", data=data, out=out, overrides=untuned | photos(half))
    rows = raytraits.evaluate(results.folder, "omi", data=data, out=out, overrides=photos(1 - half))
    return rows.predictions[rows.predictions.left_out == ""]


def covered(data: Path, out: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        faces = pd.concat([on_other_half(data, half, out or scratch) for half in (0, 1)])
    print(f"{len(faces)} faces, {faces.unlike_training.mean():.1%} marked unlike the training set")
    for trait in TRAITS:
        low, high = faces[f"perceived_{trait}_low"], faces[f"perceived_{trait}_high"]
        share = faces[f"rated_{trait}"].between(low, high).mean()
        print(f"{trait}: {share:.1%} covered, mean width {(high - low).mean():.2f}")


if __name__ == "__main__":
    {"withheld": withheld, "covered": covered}[sys.argv[2]](Path(sys.argv[1]), *sys.argv[3:])
