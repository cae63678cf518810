"""The sentences of the methods paragraph that describe each kind of model."""

from pathlib import Path
from typing import Any

from raytraits.data.measures import NAMES
from raytraits.results.answer import listing
from raytraits.study.models import ModelEntry


def describe_model(name: str, entry: ModelEntry, shape: dict[str, Any], unit: str) -> str:
    """`shape` is the model's entry in the provenance, and `unit` what folds are made of."""
    penalised = f"with each trait's penalty chosen by leaving out one training {unit} at a time"
    match entry.kind:
        case "cnn":
            words = _cnn(shape)
        case "landmarks":
            words = f"a ridge regression on {len(NAMES)} lengths and colours, {penalised}"
        case "encoder":
            head = {
                "kernel": f"ridge regression with a Gaussian kernel, {penalised},",
                "ridge": f"ridge regression, {penalised},",
                "neural": f"network with {entry.hidden_units} hidden units",
            }[entry.head]
            words = (
                f"a {head} on embeddings by the frozen "
                f"{_encoder(shape['reads']['encoder'])}, from a {listing(entry.crops)} crop"
            )
        case "finetune":
            part = "all" if entry.top_blocks == "all" else f"the top {entry.top_blocks} blocks"
            words = f"a linear head on {_encoder(shape['encoder'])}, of which {part} learnt too"
        case "ensemble":
            words = (
                f"a weighted mean of {listing(entry.of) if entry.of else 'the other arms'}, with "
                "weights from each fold's validation predictions"
            )
    return f"The model {name} was {words}."


def _cnn(shape: dict[str, Any]) -> str:
    channels = [str(count) for key, count in shape.items() if key.endswith("_channels") and count]
    side, kernel = shape["image_size"], shape["kernel_size"]
    return (
        f"a network on {side} x {side} pixels with {kernel} x {kernel} convolutions of "
        f"{listing(channels)} channels, each with max pooling"
        f"{', instance normalisation' * shape['normalise']} and ReLU, and {shape['hidden_units']} "
        f"hidden units{', averaged over a face and its mirror image' * shape['mirror']}"
    )


def _encoder(pinned: dict[str, Any]) -> str:
    if pinned["revision"]:
        return f"{pinned['name']} (revision {pinned['revision'][:7]})"
    return f"{Path(pinned['name']).name} (digest {pinned['sha256'][:7]})"
