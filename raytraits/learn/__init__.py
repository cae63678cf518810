"""Folds, the network, losses and the training loop. Needs neither Ray nor pydantic."""
