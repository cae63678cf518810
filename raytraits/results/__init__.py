"""Predictions, scores, the results folder and MLflow."""
