"""Fits an hour and photos embedded a second on one device, by raytraits and by plain code.

It needs only PyTorch and NumPy, and for --encoder also transformers.
The faces are noise, since only time is measured. In a clone:  python -m benchmarks.gpu
"""

import argparse
import time
from dataclasses import asdict

import numpy as np
import torch

from benchmarks.peers.fitting import epochs
from raytraits.models.cnn import Cnn
from raytraits.models.fit import Examples, Fit
from raytraits.models.settings import Settings
from raytraits.models.training.gpus import use_repeatable_arithmetic
from raytraits.models.training.loop import train

REFERENCE = Cnn(third_channels=0, kernel_size=5, normalise=False, mirror=False)


def time_embedding(name, count, device):
    from raytraits.models.encoder_files import pin_encoder
    from raytraits.models.precision import cpu_precision, gpu_precision
    from raytraits.models.readings import Embedding
    from raytraits.models.training.backbone import Backbone
    from raytraits.models.training.batches import as_pixels
    from raytraits.models.training.embedding import embed

    encoder = pin_encoder(name, print)
    side, precision = (
        encoder.image_size,
        gpu_precision() if device.type == "cuda" else cpu_precision(),
    )
    photos = np.random.default_rng(0).integers(0, 256, (count, 2, side, side, 3), np.uint8)
    reading, plain = Embedding(encoder, ("wide", "tight"), precision), Backbone(encoder).to(device)
    batches = torch.tensor(photos).flatten(0, 1).split(16)
    ways = {
        f"raytraits, {precision}": lambda: np.array(embed(reading, photos, device)),
        "plain, float32": lambda: torch.cat(
            [plain(as_pixels(b.to(device))).cpu() for b in batches]
        ),
    }
    found = []
    for title, way in ways.items():
        way()  # loads the kernels
        started = time.perf_counter()
        found.append(np.asarray(way()).reshape(count, -1))
        print(f"{title}: {count / (time.perf_counter() - started):,.1f} photos a second")
    print(
        f"They differ by {(found[0] - found[1]).std() / found[1].std(0).mean():.1%} of the spread."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--encoder", help="a name on Hugging Face, or a folder")
    parser.add_argument("--photos", type=int, default=256)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    use_repeatable_arithmetic()  # as in a study
    crops = rng.integers(0, 256, (800, 64, 64, 3), np.uint8)
    ratings, settings = rng.uniform(1, 7, (800, 3)).astype(np.float32), Settings(given.epochs)
    inner, held = np.split(np.arange(800), [640])
    parts = Examples(inner, ratings[inner]), Examples(held, ratings[held])
    fit = Fit(REFERENCE, "regression", ("a", "b", "c"), settings, 0, *parts)
    resident = torch.tensor(crops, device=given.device)
    loops = {
        "raytraits": lambda: train(fit, resident, device=given.device),
        "plain": lambda: [
            p(held) for p in epochs(asdict(settings), crops, ratings, inner, given.device)
        ],
    }
    for name, loop in loops.items():
        loop()  # loads the kernels
        started = time.perf_counter()
        loop()
        print(f"{name}: {3600 / (time.perf_counter() - started):,.0f} fits an hour, one at a time")
    if given.encoder:
        time_embedding(given.encoder, given.photos, given.device)
