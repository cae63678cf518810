"""Prepares, pretrains and searches. The only importer of Ray and Optuna."""
