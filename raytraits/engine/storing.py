"""Writes a finished study's models, with all else that `predict` needs."""

from pathlib import Path

from raytraits.data.inspection import PREPARATION_VERSION, THUMBNAIL_SIDE
from raytraits.engine.prepare import Prepared
from raytraits.inference import bundle
from raytraits.inference.fingerprints import fingerprints, random_signs
from raytraits.inference.looks import describe_looks
from raytraits.results.ledger import Ledger
from raytraits.results.records import Fold
from raytraits.results.scores import ARM
from raytraits.results.stored import Stored
from raytraits.study.schema import FLOOR, Arm


def write_models(stored: Stored, ledger: Ledger, data: Prepared, folds: list[Fold]) -> None:
    folder, study = stored.folder / "models", stored.study
    for arm, fold, model in ledger.models():
        bundle.write_model(folder / _file(arm, fold), model, fold.thresholds.tolist(), study.notice)

    signs = random_signs(THUMBNAIL_SIDE**2)
    arrays = {
        f"photos/{name}": fingerprints(faces.kept_thumbnails, signs)
        for name, faces in data.sets.items()
    }
    splits = [(fold.training, fold.test) for fold in folds if fold.id.repeat == 0]
    arrays |= describe_looks(data.target_stack.images, splits)
    bundle.write_arrays(
        folder / bundle.TRAINING_SET, arrays | {"signs": signs}, {"notice": study.notice}
    )

    entries = {}
    for key, rows in stored.predictions[stored.predictions.regime != FLOOR].groupby(
        ARM, sort=False
    ):
        arm = Arm(*key)  # type: ignore[arg-type]
        members = [(ledger.stand_in(arm, fold), fold) for fold in folds]
        datasets = [name for member, _ in members for name in study.trained_on(member)]
        files = [_file(*member) for member in members]
        entries[str(arm)] = bundle.Entry(
            arm.task, arm.regime, files, list(dict.fromkeys(datasets)), bundle.margins(rows)
        )
    about = {"notice": study.notice, "note": study.short_notice, "preparation": PREPARATION_VERSION}
    bundle.write_index(
        folder, about | {"landmark_model_sha256": data.landmark_model_digest}, entries
    )


def _file(arm: Arm, fold: Fold) -> str:
    return Path(str(arm), f"repeat-{fold.id.repeat}-fold-{fold.id.number}.safetensors").as_posix()
