"""How do the estimated poses compare with the London set's known views?

Example:  python benchmarks/poses.py DIR/london
"""

import sys
from pathlib import Path

import pandas as pd

from raytraits.data.faces.decoding import decode
from raytraits.data.faces.inspection import inspect_photo
from raytraits.data.faces.landmark_model import find_landmark_model

if __name__ == "__main__":
    model, views, findings = find_landmark_model(print), [], []
    for photo in sorted(Path(sys.argv[1]).glob("*/*.jpg")):
        found = inspect_photo(decode(photo.read_bytes()), 64, model)
        views.append(photo.parent.name.partition("_")[2])
        findings.append(found.pose if found.finding == "one_face" else found.finding)
    print(pd.crosstab(pd.Series(views, name="view"), pd.Series(findings, name="estimate")))
