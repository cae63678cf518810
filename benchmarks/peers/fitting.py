"""The reference network and a training loop, as PyTorch's tutorials would have them."""

import math
import random

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset


class Faces(Dataset):
    """Decoded once and held in memory, with the same augmentation as raytraits."""

    def __init__(self, crops, ratings, strength=0.0):
        self.crops = torch.tensor(crops).permute(0, 3, 1, 2).float().contiguous() * (4 / 255) - 2
        self.ratings, self.strength = torch.tensor(ratings), strength

    def __len__(self):
        return len(self.crops)

    def __getitem__(self, index):
        face = self.crops[index]
        if self.strength:
            mirror, turn, zoom, right, down, contrast, brightness = (
                random.uniform(-self.strength, self.strength) for _ in range(7)
            )
            sign, scale, angle = math.copysign(1, mirror), 1 + 0.2 * zoom, math.radians(15) * turn
            cos, sin = scale * math.cos(angle), scale * math.sin(angle)
            matrix = torch.tensor(
                [[[sign * cos, -sin, 0.2 * right], [sign * sin, cos, 0.2 * down]]]
            )
            grid = functional.affine_grid(matrix, [1, *face.shape], align_corners=False)
            face = functional.grid_sample(face[None], grid, "bilinear", "border", False)[0]
            face = face * (1 + 0.4 * contrast) + 0.5 * brightness
        return face, self.ratings[index]


def network(outputs, dropout):
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 16 * 16, 128), nn.ReLU()),
        *(nn.Dropout(dropout), nn.Linear(128, outputs)),
    )


def epochs(settings, crops, ratings, rows, device="cpu"):
    """Yields after each epoch a function from rows to predictions."""
    mean = ratings[rows].mean(0)
    faces = Faces(crops[rows], ratings[rows] - mean, settings["augmentation"])
    loader = DataLoader(faces, settings["batch_size"], shuffle=True)
    model = network(len(mean), settings["dropout"]).to(device)
    rates = {"lr": settings["learning_rate"], "weight_decay": settings["weight_decay"]}
    if settings["optimizer"] == "adam":
        optimizer = torch.optim.AdamW(model.parameters(), **rates)
    else:
        optimizer = torch.optim.SGD(model.parameters(), momentum=0.9, **rates)
    steps = settings["epochs"] * len(loader)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: min(1, 20 * (step + 0.5) / steps) * (1 + math.cos(math.pi * step / steps)) / 2,
    )

    @torch.no_grad()
    def predict(others):
        model.eval()
        batches = DataLoader(Faces(crops[others], ratings[others]), 64)
        return torch.cat([model(batch.to(device)) for batch, _ in batches]).cpu().numpy() + mean

    for _ in range(settings["epochs"]):
        model.train()
        for batch, labels in loader:
            optimizer.zero_grad()
            functional.mse_loss(model(batch.to(device)), labels.to(device)).backward()
            optimizer.step()
            schedule.step()
        yield predict
