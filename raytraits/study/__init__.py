"""The study file: its types, and reading it with helpful refusals."""
