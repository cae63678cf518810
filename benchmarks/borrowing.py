"""What borrowing from OMI gives three small sets, by the number of training faces.

Example:  python benchmarks/borrowing.py DIR
"""

import argparse
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import raytraits
from raytraits.statistics.margins import margins

SETS = yaml.safe_load((resources.files("raytraits.search_spaces") / "amfd.yaml").read_text())
FACES = 20, 40, 80


def run(target, given, name="", source=SETS["datasets"]["omi"], **changes):
    study = {"target": target, "datasets": {target: SETS["datasets"][target], "omi": source}}
    study |= {"models": ["encoder"], "regimes": {"baseline": [], "borrowed": ["omi"]}, "repeats": 3}
    (file := given.out / f"{target}{name}.yaml").write_text(yaml.safe_dump(study | changes))
    results = raytraits.tune(file, data=given.data, out=given.out, quiet=True)
    scores = results.scores.query("metric == 'r2' and trait == 'mean'")
    return results, scores.set_index("regime").value


def shuffled_omi(given):
    means = pd.read_csv(given.data / "omi/attribute_means.csv")
    means["stimulus"] = np.random.default_rng(0).permutation(means.stimulus)
    means.to_csv(table := given.out.resolve() / "shuffled.csv", index=False)
    return SETS["datasets"]["omi"] | {"ratings": str(table)}


def coverage(predictions):
    """The share of each fold's ratings inside intervals that the other folds' errors set."""
    inside = []
    for _, repeat in predictions.groupby("repeat"):
        for fold, held in repeat.groupby("fold"):
            margin = held.trait.map(margins(repeat[repeat.fold != fold]))
            inside += list((held.rating - held.prediction).abs() <= margin)
    return np.mean(inside)


def figures(target, given):
    results, tuned = run(target, given)
    _, untuned = run(target, given, "-untuned", trials=0)
    _, shuffled = run(target, given, "-shuffled", shuffled_omi(given))
    curve = results.stored.learning_curve.query("trait == 'mean'")
    kept, found = results.stored.target_faces, {}
    for regime, points in curve.groupby("regime"):
        faces = points.people * len(kept) / kept.person.nunique()
        for count in FACES:
            found[f"{regime}, {count} faces"] = points.r2[(faces - count).abs().idxmin()]
        found |= {f"{regime}, all": tuned[regime], f"{regime}, all, untuned": untuned[regime]}
    found |= {"selected": tuned["selected"], "borrowed from shuffled ratings": shuffled["borrowed"]}
    selected = results.predictions.query("regime == 'selected'")
    return found | {"covered by 90% intervals": coverage(selected)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/borrowing"))
    parser.add_argument("--sets", nargs="+", default=["london", "3dsk", "amfd"])
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    print("Mean out-of-fold R², 5 folds x 3 repeats")
    print(pd.DataFrame({name: figures(name, given) for name in given.sets}).round(3).to_string())
