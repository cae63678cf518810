"""Records studies in MLflow and serves its pages. No result depends on it."""
