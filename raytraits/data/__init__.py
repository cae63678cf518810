"""Rating tables, photos, landmarks and drawn faces."""
