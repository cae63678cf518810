"""Applies a trained model."""

import torch

from raytraits.learn.batches import gather
from raytraits.learn.fit import Images, Labels, Model, Rows
from raytraits.learn.loop import CPU
from raytraits.learn.network import Cnn
from raytraits.learn.settings import SCALE

BATCH = 8


@torch.no_grad()
def predict(model: Model, images: Images, rows: Rows) -> Labels:
    """(faces, outputs): ratings on 1-7, or the probability of the upper class."""
    with torch.random.fork_rng(devices=[]):
        network = Cnn(model.shape, len(model.outputs)).eval()
    network.restore(model.weights)
    network.place(CPU)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the order of a sum, and so its rounding, depends on the threads
    try:
        starts = range(0, len(rows), BATCH)
        batches = (gather(images, rows[start : start + BATCH], CPU) for start in starts)
        outputs = torch.cat([network(batch) for batch in batches])
    finally:
        torch.set_num_threads(threads)
    return (outputs.clamp(*SCALE) if model.task == "regression" else outputs.sigmoid()).numpy()
