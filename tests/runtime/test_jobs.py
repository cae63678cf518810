from types import SimpleNamespace

import pytest

from raytraits.models.families import RidgeShape
from raytraits.models.readings import Embedding, Encoder
from raytraits.runtime.jobs import require_memory


def test_a_head_too_large_for_this_machine_is_refused_but_not_on_a_cluster(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=8e9))
    shape = RidgeShape(Embedding(Encoder("any", None, "0", 224), ("wide",), "float32"))
    require_memory(shape, 7_800, SimpleNamespace(is_local=True))
    require_memory(shape, 10_000, SimpleNamespace(is_local=False))
    with pytest.raises(ValueError, match=r"12\.0 GB of memory, and this one has 8\.0"):
        require_memory(shape, 10_000, SimpleNamespace(is_local=True))
