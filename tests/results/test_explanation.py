"""How an explanation is stored, and put into words."""

from dataclasses import replace

import pandas as pd
import pytest

from raytraits.errors import RaytraitsError
from raytraits.own_files import updating
from raytraits.results.explanation import FILE, Explanation, write_explanation


def test_new_findings_leave_no_page_of_old_ones_and_replace_no_edited_file(tmp_path):
    first = Explanation(tmp_path, pd.DataFrame(), pd.DataFrame(), {"arm": "a"})
    write_explanation(first, "faces.html")
    with updating(tmp_path, print) as draft:
        (draft / "faces.html").write_text("a")
    write_explanation(first, "faces.html")
    assert (tmp_path / "faces.html").exists()
    write_explanation(replace(first, about={"arm": "b"}), "faces.html")
    assert not (tmp_path / "faces.html").exists()
    (tmp_path / FILE).write_text("{}")
    with pytest.raises(RaytraitsError, match="was edited"):
        write_explanation(first, "faces.html")
