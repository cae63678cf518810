"""Scores a model trained on OMI against the ratings of London or 3DSK, which it has not seen.

Example:  python benchmarks/other_sets.py runs/omi-best DIR london
"""

import argparse

from rich.console import Console

import raytraits

TRAITS = {
    "london": ["attractiveness"],
    "3dsk": {"attractiveness": "att", "dominance": "dom", "trustworthiness": "trust"},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results")
    parser.add_argument("data")
    parser.add_argument("name", choices=TRAITS)
    parser.add_argument("--arm")
    parser.add_argument("--out", default="runs")
    given = parser.parse_args()
    # The omi study describes both sets, as sources to pretrain on.
    overrides = {"target": given.name, "regimes": None, "ceiling_from": None}
    overrides[f"datasets.{given.name}.traits"] = TRAITS[given.name]
    options = {"arm": given.arm, "data": given.data, "out": given.out}
    Console().print(raytraits.evaluate(given.results, "omi", overrides=overrides, **options))
