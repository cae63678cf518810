"""Times raytraits against its peers, whole commands in turn. See docs/performance.md.

Example:  python benchmarks/bench.py DIR --parts fits prepare
"""

import argparse
import json
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import joblib
import numpy as np
import pandas as pd
import yaml

from raytraits.data.faces.landmark_model import find_landmark_model
from raytraits.results.stored import load_stored
from raytraits.search.cells import plan_cell, plan_folds
from raytraits.store.cache import Cache
from raytraits.store.fits import FitStore

PEERS = Path(__file__).parent / "peers"
SEARCHED = ["batch_size", "learning_rate", "optimizer", "weight_decay", "dropout", "augmentation"]


def timed(*arguments):
    """Seconds, and the last line printed."""
    started = time.perf_counter()
    run = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr[-3000:])
    return time.perf_counter() - started, run.stdout.strip().splitlines()[-1]


def step_seconds(workspace):
    store = FitStore(Cache(workspace / "cache"))
    return sum(store.outcome(p.name).step_seconds for p in workspace.glob("cache/fits/*/*"))


class Bench:
    def __init__(self, given, folder):
        self.given, self.folder, self.rows = given, folder, defaultdict(list)
        self.baseline = ["regimes={baseline: []}", "ceiling_from=null", *given.set]

    def note(self, **figures):
        for key, value in figures.items():
            self.rows[key].append(round(float(value), 3))
            print(f"  {key}: {float(value):.3f}", flush=True)

    def ours(self, command, workspace, *changes):
        sets = [part for change in changes for part in ("--set", change)]
        options = ["--data", self.given.data, "--out", workspace, "--address", "local", *sets]
        return timed("-m", "raytraits", command, "omi", *options)[0]

    def tuned(self, *changes):
        """Runs the workload on faces that are prepared already, and hands it on to the peers."""
        prepared, workspace = self.folder / "prepared", self.folder / "workspace"
        if not prepared.exists():
            self.ours("check", prepared, *self.baseline)
        shutil.rmtree(workspace, ignore_errors=True)
        shutil.copytree(prepared, workspace)
        seconds = self.ours("tune", workspace, "training.epochs=8", *changes, *self.baseline)
        scores = pd.read_csv(workspace / "omi/scores.csv").set_index(["regime", "metric", "trait"])
        return seconds, scores.value["baseline", "r2", "mean"], self.hand_on(workspace)

    def hand_on(self, workspace):
        """Returns how many faces went through a training step."""
        stored, (stack,) = load_stored(workspace / "omi"), workspace.glob("cache/stacks/*/*")
        study, faces = stored.study, stored.target_faces
        ratings = stored.scales.labels(faces[list(study.traits)]).to_numpy(np.float32)
        groups = stored.predictions.groupby("image").group.first()[faces.index].to_numpy(str)
        np.save(self.folder / "crops.npy", np.fromfile(stack, np.uint8).reshape(-1, 64, 64, 3))
        np.save(self.folder / "ratings.npy", ratings)
        folds, passes = [], 0
        for fold in plan_folds(study, groups, ratings):
            cell = plan_cell(study, study.arms[0], fold, groups, ratings, None)
            trials = stored.trials[stored.trials.fold == fold.id.number]
            won, inner = trials[trials.winner], cell.inner_training.rows
            last = int(won.best_epoch.item())
            passes += trials.epochs_run.sum() * len(inner) + last * len(fold.training)
            rows = {"inner": inner, "held": cell.inner_validation.rows, "test": fold.test}
            folds.append(
                {name: own.tolist() for name, own in rows.items()}
                | {"epochs": study.training.epochs, "trials": trials[SEARCHED].to_dict("records")}
                | {"winner": (won[SEARCHED].to_dict("records")[0], last)}
            )
        (self.folder / "folds.json").write_text(json.dumps(folds))
        return passes

    def fits(self):
        ours, r2, passes = self.tuned("trials=4", "pruning=false")
        steps = step_seconds(self.folder / "workspace")
        self.note(same_fits_seconds=ours, same_fits_r2=r2, same_fits_step_seconds=steps)
        self.note(step_ms_per_face=1000 * steps / passes)
        for peer in ("plain", "stock_ray"):
            seconds, printed = timed(PEERS / f"{peer}.py", self.folder, "same")
            r2 = printed.split()[0]
            self.note(**{f"same_fits_vs_{peer}": seconds / ours, f"same_fits_{peer}_r2": r2})

    def pruning(self):
        ours, our_r2, passes = self.tuned("trials=8")
        plain, printed = timed(PEERS / "plain.py", self.folder, "own")
        r2, plain_passes = printed.split()
        self.note(same_quality_faces_trained=passes, same_quality_plain_faces_trained=plain_passes)
        self.note(same_quality_seconds=ours, same_quality_vs_plain=plain / ours)
        self.note(same_quality_r2=our_r2, same_quality_plain_r2=r2)
        self.note(same_quality_holds=our_r2 >= float(r2) - 0.01)

    def prepare(self):
        photos, workspace = self.folder / "photos", self.folder / "preparing"
        if not photos.exists():
            write_photos(self.given.data / "omi-1024", photos, self.given.photos)
        shutil.rmtree(workspace, ignore_errors=True)
        study = self.folder / "photos.yaml"
        ours, _ = timed("-m", "raytraits", "check", study, "--out", workspace, "--address", "local")
        plain, kept = timed(PEERS / "prepare.py", photos, find_landmark_model(print))
        faces = pd.read_csv(workspace / "checks/photos/faces.csv")
        self.note(prepare_seconds=ours, prepare_vs_plain=plain / ours)
        self.note(prepare_same_faces=sorted(faces.image[faces.status == "kept"]) == kept.split())

    def encoder(self):
        """From an empty cache to the scores, and then `predict`, against the encoder script."""
        omi, script = self.given.data / "omi", [PEERS / "encoder.py", find_landmark_model(print)]
        means = pd.read_csv(omi / "attribute_means.csv")
        traits = ["attractive", "dominant", "trustworthy"]
        for faces in self.given.faces:
            photos, name = self.folder / f"omi-{faces}", f"encoder_{faces}"
            table = means[traits].assign(image=means.stimulus.map("{}.jpg".format))[:faces]
            table.to_csv(ratings := photos.with_suffix(".csv"), index=False)
            photos.mkdir()
            for image in table.image:
                shutil.copy(omi / "images" / image, photos)
            data = {"images": photos.name, "ratings": ratings.name, "image_column": "image"}
            data |= {"one_photo_per_person": True, "scale": [0, 100], "traits": traits}
            study = {"target": "omi", "datasets": {"omi": data}, "models": ["encoder"]}
            (file := photos.with_suffix(".yaml")).write_text(yaml.safe_dump(study))
            out, model = self.folder / name, self.folder / "peer.joblib"
            ours, _ = timed("-m", "raytraits", "tune", file, "--out", out, "--address", "local")
            scores = pd.read_csv(out / file.stem / "scores.csv")
            r2 = scores.query("model == 'encoder' and metric == 'r2' and trait == 'mean'").value
            plain, plain_r2 = timed(*script, "study", photos, ratings, model)
            self.note(**{f"{name}_seconds": ours, f"{name}_vs_plain": plain / ours})
            self.note(**{f"{name}_r2": r2.item(), f"{name}_plain_r2": plain_r2})
        ours, _ = timed("-m", "raytraits", "predict", out / file.stem, photos, "-o", out / "a.csv")
        plain, _ = timed(*script, "predict", photos, out / "b.csv", model)
        self.note(**{f"predict_{faces}_seconds": ours, f"predict_{faces}_vs_plain": plain / ours})

    def study(self):
        workspace = self.folder / "study"
        seconds = self.ours("tune", workspace, *self.given.set)
        self.note(
            study_seconds=seconds, busy_share=step_seconds(workspace) / seconds / joblib.cpu_count()
        )
        self.note(rerun_seconds=self.ours("tune", workspace, *self.given.set))

    def growth(self):
        """From photos to report, in a fresh workspace."""
        for faces, trials in (1000, 4), (10_000, 4), (1000, 40):
            if not (photos := self.folder / f"faces-{faces}").exists():
                write_photos(self.given.data / "omi/images", photos, faces)
            options = ["--out", self.folder / f"{faces}-{trials}", "--address", "local"]
            for change in f"trials={trials}", "training.epochs=2", "pruning=false":
                options += ["--set", change]
            seconds, _ = timed("-m", "raytraits", "tune", photos.with_suffix(".yaml"), *options)
            self.note(**{f"seconds_{faces}_faces_{trials}_trials": seconds})


def write_photos(originals, folder, count, side=None):
    """Distinct ones, by a shift and a change of light, and a study file beside them."""
    folder.mkdir()
    files = sorted(path for path in originals.rglob("*") if path.suffix in (".jpg", ".png"))
    sources = [cv2.imread(path) for path in files]
    rng = np.random.default_rng(0)
    for number in range(count):
        source = sources[number % len(sources)]
        if side:
            factor = side / (source.shape[0] * source.shape[1]) ** 0.5
            source = cv2.resize(source, None, fx=factor, fy=factor)
        moved = np.roll(source, rng.integers(-(most := len(source) // 25), most + 1, 2), (0, 1))
        cv2.imwrite(
            folder / f"{number}.jpg", cv2.convertScaleAbs(moved, None, rng.uniform(0.7, 1.1))
        )
    table = pd.DataFrame({"image": range(count), "made_up": rng.uniform(1, 7, count)})
    table.to_csv(folder.with_suffix(".csv"), index=False)
    dataset = {"images": folder.name, "ratings": f"{folder.name}.csv", "image_column": "image"}
    dataset["different_people"] = True
    dataset["keep"] = ["cut_off"]  # as the peer does
    dataset |= {"one_photo_per_person": True, "scale": [1, 7], "traits": ["made_up"]}
    folder.with_suffix(".yaml").write_text(
        yaml.safe_dump({"target": "x", "datasets": {"x": dataset}})
    )


if __name__ == "__main__":
    parts = ["encoder", "fits", "prepare", "pruning", "study"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=[*parts, "growth"], default=parts)
    parser.add_argument("--repeats", type=int, default=2, help="of fits and prepare")
    parser.add_argument("--photos", type=int, default=3000)
    parser.add_argument("--faces", type=int, nargs="+", default=[100, 400, 1000], help="of encoder")
    parser.add_argument("--set", action="append", default=[], help="changes the workload")
    parser.add_argument("--output", type=Path, default=Path("runs/bench.json"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given, Path(scratch))
        for part in given.parts:
            for repeat in range(given.repeats if part in ("fits", "prepare") else 1):
                print(f"{part}, run {repeat + 1}", flush=True)
                getattr(bench, part)()
    medians = {key: round(float(np.median(values)), 3) for key, values in bench.rows.items()}
    about = {"runs": bench.rows, "cores": joblib.cpu_count(), "machine": platform.machine()}
    about["workload"] = {"changes": given.set, "photos": given.photos}
    given.output.parent.mkdir(parents=True, exist_ok=True)
    given.output.write_text(json.dumps(medians | about, indent=2) + "\n")
    for key, values in bench.rows.items():
        spread = f"{min(values):.2f} to {max(values):.2f}, n = {len(values)}"
        print(f"{key:34}{medians[key]:10.2f}  ({spread})")
