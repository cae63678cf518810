"""Gives each of a study's models its shape, and stacks what that shape reads of the photos."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

import numpy as np

from raytraits.engine.face_set import FaceSet
from raytraits.engine.prepare import Prepared
from raytraits.engine.stack import Stack, Stacks
from raytraits.errors import RaytraitsError
from raytraits.learn.encoder_files import pin_encoder
from raytraits.learn.settings import MOST_RIDGE_FACES
from raytraits.learn.shapes import (
    Embedding,
    FinetuneShape,
    Measures,
    NeuralShape,
    Reading,
    RidgeShape,
    Shape,
)
from raytraits.progress import Progress
from raytraits.study.schema import Study

Shapes = dict[str, Shape]  # by model; an ensemble has none


def plan_shapes(study: Study) -> Shapes:
    """Downloads the encoders that this machine lacks, and says so even in a quiet study."""
    pin = cache(partial(pin_encoder, say=Progress().say))
    shapes: Shapes = {}
    for name, entry in study.models.items():
        match entry.kind:
            case "cnn":
                shapes[name] = study.cnn
            case "landmarks":
                shapes[name] = RidgeShape(Measures())
            case "finetune":
                blocks = None if entry.top_blocks == "all" else entry.top_blocks
                shapes[name] = _tunable(FinetuneShape(pin(entry.encoder), blocks))
            case "encoder":
                reads = Embedding(pin(entry.encoder), entry.crops)
                neural = entry.head == "neural"
                shapes[name] = (
                    NeuralShape(reads, entry.hidden_units) if neural else RidgeShape(reads)
                )
    return shapes


def _tunable(shape: FinetuneShape) -> FinetuneShape:
    """Refuses now what would otherwise stop the study at this model's first fit."""
    from raytraits.learn.backbone import probed
    from raytraits.learn.loop import CPU

    probed(shape.encoder, CPU).unfreeze(shape.top_blocks)
    return shape


def require_solvable(shapes: Shapes, data: Prepared) -> None:
    faces = len(data.target.kept)
    for name, shape in shapes.items():
        wide = isinstance(shape, RidgeShape) and isinstance(shape.reads, Embedding)
        if wide and faces > MOST_RIDGE_FACES:
            raise RaytraitsError(
                f"models.{name}: this head takes up to {MOST_RIDGE_FACES:,} photos, and the target "
                f"has {faces:,}. Give it head: neural."
            )


def target_stacks(shapes: Shapes, data: Prepared) -> Stacks:
    readings = dict.fromkeys(shape.reads for shape in shapes.values())
    return {
        reading: _stack(reading, [data.target], data.target_stack, data) for reading in readings
    }


def source_stacks(study: Study, shapes: Shapes, data: Prepared) -> Stacks:
    """Each holds only the data sets that some model with that reading is pretrained on."""
    used: dict[Reading, set[str]] = defaultdict(set)
    for arm in study.trained_arms:
        for stage in study.stages(arm):
            used[shapes[arm.model].reads].update(stage.datasets)
    return {
        reading: _stack(
            reading, [data.sets[n] for n in study.sources if n in names], data.source_stack, data
        )
        for reading, names in used.items()
    }


def _stack(reading: Reading, sets: list[FaceSet], crops: Stack, data: Prepared) -> Stack:
    if reading == data.crops:
        return crops
    photos = [
        (faces.path(image), photo)
        for faces in sets
        for image, photo in zip(faces.kept.image, faces.kept.photo, strict=True)
    ]
    rows = np.concatenate([faces.kept.row for faces in sets])
    return replace(data.store.read(reading, photos), only=rows)
