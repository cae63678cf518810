"""Finds out how a user's data is laid out, asking where the files do not prove it, for `init`."""
