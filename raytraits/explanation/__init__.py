"""Finds what in the photos goes with the ratings and the predictions of a finished study."""
