"""Does a chance gap between two panels of raters reach the score?

Ten of 3DSK's raters are drawn for its men and ten others for its women, and an encoder study is run
on their ratings of trustworthiness. Its predictions are also compared with the raters who were not
drawn, in panels of ten likewise, by their squared correlation.
Example:  python benchmarks/panels.py DIR 30
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import r2_score

import raytraits

RATERS, OUT = 10, Path("runs/panels")


def panels(ratings, rng):
    """Deal each sex's raters into panels, and return each rating's number of panel."""
    number = pd.Series(0, ratings.index)
    for _, own in ratings.groupby("face_gender"):
        raters = rng.permutation(own.rater_id.unique())
        number[own.index] = own.rater_id.map(pd.Series(np.arange(len(raters)) // RATERS, raters))
    return number


def draw(data, ratings, seed):
    number = panels(ratings, np.random.default_rng(seed))
    ratings[number == 0].to_csv(table := OUT.resolve() / "ratings.csv", index=False)
    faces = {"images": str(data / "3dsk/images"), "ratings": str(table), "image_column": "face_id"}
    faces |= {"one_photo_per_person": True, "single_ratings": True, "rater_column": "rater_id"}
    faces |= {"scale": [1, 7], "traits": {"trust": "rating"}}
    study = {"target": "faces", "datasets": {"faces": faces}, "models": ["encoder"], "trials": 0}
    (OUT / "study.yaml").write_text(yaml.safe_dump(study))
    with patch("raytraits.reporting.figures.plan_figures", lambda results: []):
        results = raytraits.tune(OUT / "study.yaml", out=OUT, quiet=True)
    own = results.predictions.query("model == 'encoder'")
    names = own.image.map(lambda image: Path(image).stem)
    others = ratings[number > 0].pivot_table("rating", "face_id", number).dropna(axis=1)
    by_sex = ratings.groupby(["face_gender", number == 0]).rating.mean().unstack().diff().iloc[1]
    return {
        "chance gap": abs(by_sex[True] - by_sex[False]),
        "R² of the predictions as they are": r2_score(own.rating, own.prediction),
        "reported": results.scores.query("model == 'encoder' and metric == 'r2'").value.iloc[0],
        "against other panels": np.mean(
            [np.corrcoef(others[n][names], own.prediction)[0, 1] ** 2 for n in others]
        ),
    }


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    OUT.mkdir(parents=True, exist_ok=True)
    trust = pd.read_csv(data / "3dsk/raw_3dsk_info.csv").query("trait == 'trust'")
    runs = pd.DataFrame(draw(data, trust, seed) for seed in range(int(sys.argv[2])))
    wide = np.where(runs["chance gap"] > 0.3, "gap above 0.3", "smaller gap")
    print(runs.groupby(wide).mean().assign(draws=runs.groupby(wide).size()).round(2).T)
