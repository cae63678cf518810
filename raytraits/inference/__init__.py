"""Applies a study's models to other photos. Needs neither Ray nor the workspace."""
