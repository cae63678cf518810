"""Folds, the models, losses and the training loop. Needs neither Ray nor pydantic."""
