"""Predictions, scores and the results folder."""
