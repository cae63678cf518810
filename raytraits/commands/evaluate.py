"""`raytraits evaluate`: scores a trained model on another study's target set."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from raytraits.data.faces import cleaning
from raytraits.data.ratings.poses import UNUSABLE
from raytraits.data.text import loose_id
from raytraits.errors import RaytraitsError
from raytraits.inference.evaluation import RATED_AS, Evaluation, cross_scores, on_models_scale
from raytraits.inference.predictor import RATED, Predictor
from raytraits.notices import DRAWN
from raytraits.own_files import REPORT_BYTES, require_room
from raytraits.prepare.face_set import FaceSet, read_face_set, require_people_named, shareable
from raytraits.progress import Progress
from raytraits.results.csv_files import write_csv
from raytraits.results.folder import draft_of, put_in_place
from raytraits.results.stored import Stored, load_stored
from raytraits.store.cache import Cache
from raytraits.study.reading import dump_study, load_study
from raytraits.workspace import Workspace

SEEN_PHOTO = "this photo, or another of this person, was in training"
FEWEST_PEOPLE = 5


def evaluate(
    results: str | Path,
    study: str | Path,
    *,
    arm: str | None = None,
    data: str | Path | None = None,
    out: str | Path = "runs",
    overrides: Mapping[str, object] | None = None,
    quiet: bool = False,
) -> Evaluation:
    """Compare what a model predicts with what the raters of another study's target perceived.

    Photos and people that any of the model's training stages saw are left out, and counted.

    Args:
        results: The results folder of a study, such as "runs/demo".
        study: The study file whose target set the model is scored on.
        arm: A model, regime or arm. By default, each fold gives the arm that won on validation.
        data: The folder or s3:// address that the study's relative paths start from. By default,
            this is the study file's folder.
        out: The workspace, which holds the evaluation.
        overrides: Values that replace the study file's, by key, as in {"training.epochs": 5}.
        quiet: Whether to hide the progress messages.

    Returns:
        The prediction for each photo, and the scores.
    """
    (name, other), stored = load_study(study, data, overrides), load_stored(results)
    workspace, predictor = Workspace.at(out), Predictor(stored.folder / "models", arm, quiet)
    target = other.datasets[other.target]
    faces = read_face_set(other.target, target, Cache(workspace.cache), Progress(quiet))
    require_people_named(faces)
    folder = workspace.evaluations / f"{stored.folder.name}-on-{name}-{predictor.arm}"
    require_room(folder, REPORT_BYTES)
    kept, every = faces.kept, faces.photos
    known_ids = _known_ids(faces, stored, predictor)
    _require_people(kept.assign(left_out=known_ids))
    # Even a photo without a rating can show that its person was in training.
    theirs = every[every.person.map(loose_id).isin(kept.person.map(loose_id))]
    rated = predictor.rate([faces.path(image) for image in theirs.image])
    table = every[["image", "person"]].assign(left_out=every.reason)
    labels = on_models_scale(faces.labels, faces.scales, predictor)
    table = table.join([rated.set_axis(theirs.index), labels.add_prefix(RATED_AS)])
    flaws = _flaws(table.loc[kept.index], faces)
    table.loc[kept.index, "left_out"] = known_ids.mask(known_ids == "", flaws)
    people = table.person.map(loose_id)
    seen = people.isin(people[theirs.index[rated.in_training]])
    table.loc[seen & (every.status == "kept"), "left_out"] = SEEN_PHOTO

    _require_people(table)
    used = table[table.left_out == ""]
    used = used.assign(group=used.person.map(loose_id))
    note, notice = predictor.note, predictor.notice
    if other.drawn and DRAWN not in notice:
        note, notice = f"drawn faces; {note}", f"{notice} {DRAWN}"
    scores = cross_scores(used, predictor, faces.scales).assign(note=note)
    table["note"] = table.pop("note").fillna(predictor.note).str.replace(predictor.note, note)
    with draft_of(folder) as draft:
        write_csv(table, draft / "predictions.csv")
        write_csv(scores, draft / "scores.csv")
        stated = dump_study(shareable(other, [faces]))
        (draft / "study.yaml").write_text(f"# {notice}\n{stated}", "utf-8")
        if moved := put_in_place(draft, folder, workspace):
            Progress(quiet).say(f"The earlier evaluation differed, and was moved to {moved}")
    return Evaluation(folder, predictor.arm, table, scores, notice)


def _require_people(rows: pd.DataFrame) -> None:
    if rows.person[rows.left_out == ""].map(loose_id).nunique() < FEWEST_PEOPLE:
        counts = rows.left_out.value_counts().drop("", errors="ignore").items()
        lines = [f"{count:,} left out: {reason}" for reason, count in counts]
        raise RaytraitsError("\n  ".join([f"Fewer than {FEWEST_PEOPLE} people are left.", *lines]))


def _flaws(rows: pd.DataFrame, faces: FaceSet) -> pd.Series:
    """Say why each photo cannot be scored, or "" if it can."""
    reasons = rows.status.map(cleaning.FINDINGS).mask(rows.status.isin(RATED), "")
    pose = faces.kept.pose.mask(faces.kept.pose == "", rows.pose)
    reasons[(reasons == "") & ~pose.isin(faces.dataset.poses or pose)] = cleaning.OTHER_POSE
    reasons[pose == UNUSABLE] = cleaning.MARKED_UNUSABLE
    return reasons


def _known_ids(faces: FaceSet, stored: Stored, predictor: Predictor) -> pd.Series:
    """Name the data set of the model's that has each kept photo's person id, or give ""."""
    dataset, people = faces.dataset, faces.kept.person.map(loose_id)
    reasons = pd.Series("", people.index)
    trained = stored.faces[stored.faces.status == "kept"]
    for name in predictor.entry.datasets:
        # OMI's faces are generated, so its numbers mean nothing in another set.
        if stored.study.datasets[name].layout == "omi" and dataset.layout != "omi":
            continue
        if dataset.may_share_people(name, is_target=name == stored.study.target):
            reasons[people.isin(trained.person[trained.dataset == name].map(loose_id))] = (
                f"{name} has this person id (if by chance, add "
                f"--set 'datasets.{faces.name}.different_people=[{name}]')"
            )
    return reasons
