import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps `init` from finding the developer's own copy of OMI."""
    monkeypatch.setenv("RAYTRAITS_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"
