"""What the benchmark hands to a peer, and how a peer hands back its score."""

import json
from pathlib import Path

import numpy as np


def load(folder):
    """Crops, ratings, and for each fold its rows and the trials that raytraits ran in it."""
    folds = json.loads(Path(folder, "folds.json").read_text())
    return np.load(Path(folder, "crops.npy")), np.load(Path(folder, "ratings.npy")), folds


def suggest(trial, epochs):
    """The default space of raytraits."""
    return {
        "epochs": epochs,
        "batch_size": trial.suggest_categorical("batch_size", [10, 20, 40]),
        "learning_rate": trial.suggest_float("learning_rate", 2e-4, 5e-3, log=True),
        "optimizer": trial.suggest_categorical("optimizer", ["adam", "sgd"]),
        "weight_decay": trial.suggest_float("weight_decay", 1e-4, 0.1, log=True),
        "dropout": trial.suggest_float("dropout", 0, 0.5),
        "augmentation": trial.suggest_float("augmentation", 0, 1),
    }


def score(ratings, predictions):
    from sklearn.metrics import r2_score  # here, so that no Train worker waits for it

    return r2_score(ratings, predictions.clip(1, 7))
