import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from raytraits import RaytraitsError
from raytraits.data.ratings import sheets
from raytraits.data.ratings.numbers import Numbers
from raytraits.data.ratings.tables import read_table
from raytraits.study.tables import TableOptions

FRAME = pd.DataFrame({"id": ["001", "002", "003"], "warm": [3.1, np.nan, 7]})


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)


def workbook(path, **contents):
    book = Workbook()
    book.active.append(["Notes on the study"])
    for name, rows in contents.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


WRITERS = {
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=3, startcol=1),
    "t.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.astype({"warm": "float32"}).set_index("id").to_parquet,
    "t.TSV": lambda path: FRAME.to_csv(path, sep="\t", na_rep="NA", decimal=","),
    "t.zip": lambda path: zipped(
        path, **{"a/t.csv": FRAME.to_csv(), "__MACOSX/a/._t.csv": "\0", "README.txt": "Hello"}
    ),
    "by-r.txt": lambda path: FRAME.to_csv(path, sep=" ", na_rep="NA", index_label=False, quoting=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_names_and_numbers(name, tmp_path):
    WRITERS[name](tmp_path / name)
    table = read_table(tmp_path / name, ["id", "warm"])
    assert list(table.texts("id")) == list(FRAME.id)
    np.testing.assert_equal(
        table.numbers.values(table.texts("warm")).to_numpy(), FRAME.warm.to_numpy()
    )


@pytest.mark.parametrize("text", ["a.jpg  1.5\r\nb.jpg -2\r\n", "a.jpg;1,5\nb.jpg;-2\n"])
def test_columns_without_a_header_go_by_number(text, tmp_path):
    (tmp_path / "t.txt").write_text(text)
    table = read_table(tmp_path / "t.txt", ["column 2"], TableOptions(header=False))
    assert list(table.numbers.values(table.texts("column 2"))) == [1.5, -2]
    with pytest.raises(RaytraitsError, match="set header: false"):
        read_table(tmp_path / "t.txt", ["column 1", "column 2"])


def test_two_fitting_sheets_are_ambiguous_until_one_is_named(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Pilot=[["id"], [1]], Main=[["id"], [], [2.5], ["#REF!"]])
    with pytest.raises(RaytraitsError, match=r"both 'Pilot' and 'Main'. Choose with sheet:"):
        read_table(path, ["id"])
    main = read_table(path, ["id"], TableOptions(sheet="main"))
    assert main.texts("id").to_dict() == {3: "2.5", 4: "#REF!"} and "(Main), row 4" in main.place(4)
    with pytest.raises(RaytraitsError, match="nearest valid one is 'Main'"):
        read_table(path, ["id"], TableOptions(sheet="Mian"))


@pytest.mark.parametrize("name", ["t.xlsx", "t.zip", "t.parquet", "t.xls", "t.csv"])
@pytest.mark.parametrize("content", [b"", bytes(range(256)) * 8])
def test_a_damaged_file_is_refused_by_name(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RaytraitsError, match=name):
        read_table(tmp_path / name, ["id"])


@pytest.mark.parametrize("name", WRITERS)
def test_too_many_cells_are_refused(name, tmp_path, monkeypatch):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(sheets, "MAX_CELLS", 5)
    with pytest.raises(RaytraitsError, match="larger than a table may be"):
        read_table(tmp_path / name, ["id"])


def test_a_zip_is_measured_unpacked(tmp_path, monkeypatch):
    zipped(tmp_path / "t.zip", **{"t.csv": "id\n" * 10_000})
    monkeypatch.setattr(sheets, "MAX_BYTES", 1000)
    with pytest.raises(RaytraitsError, match="larger than a table may be"):
        read_table(tmp_path / "t.zip", ["id"])


def test_rows_keep_their_numbers_from_one_chunk_to_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr("raytraits.data.ratings.sheets.CELLS_AT_ONCE", 6)
    path = tmp_path / "ratings.csv"
    path.write_text("image,rating\n" + "".join(f"{row}.jpg,{row}\n\n" for row in range(2, 20, 2)))
    ratings = Numbers().values(read_table(path, ["rating"]).texts("rating"))
    assert ratings.to_dict() == {row: row for row in range(2, 20, 2)}
    path.write_text(path.read_text() + '"20.jpg"x,20\n')
    with pytest.raises(RaytraitsError, match="row 20: a quote"):
        read_table(path, ["rating"])


WESTERN = ["Muñoz", "João", "Inês", "Søren", "Cœur"]


@pytest.mark.parametrize(
    ("names", "encoding", "stated"),
    [
        *((WESTERN, encoding, None) for encoding in ("cp1252", "utf-8", "utf-16", "utf-32")),
        *(([name, "Ann"], "cp1252", None) for name in WESTERN),
        (WESTERN, "utf-8-sig", "cp1250"),
        (WESTERN, "mac_roman", "mac_roman"),
        (WESTERN, "utf-16-le", "utf-16-le"),
        (["Dvořák", "Łukasz"], "cp1250", "Windows-1250"),
        (["田中", "佐藤"], "shift_jis", "shift_jis"),
    ],
)
def test_names_are_read_as_they_were_written(names, encoding, stated, tmp_path):
    content = ("id;warm\r\n" + "".join(f"{name};1,5\r\n" for name in names)).encode(encoding)
    (tmp_path / "t.csv").write_bytes(content)
    zipped(tmp_path / "t.zip", **{"t.csv": content})
    for file in ("t.csv", "t.zip"):
        table = read_table(tmp_path / file, ["id"], TableOptions(encoding=stated))
        assert list(table.texts("id")) == names


@pytest.mark.parametrize(
    ("content", "stated"),
    [
        (b"id\n\x00\x01\x02", None),
        (b"\xff\xd8\xff\xe0\x00\x10JFIF\x00", None),
        ("id\nAnn\n".encode("utf-16-le"), None),
        ("id\n、\n".encode("shift_jis"), None),
        ("id\nMuñoz\n".encode("cp1252"), "utf-8"),
    ],
)
def test_what_is_no_text_in_its_encoding_is_refused(content, stated, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(RaytraitsError, match=r"t\.csv is not a table .* name its encoding"):
        read_table(tmp_path / "t.csv", ["id"], TableOptions(encoding=stated))


def test_an_encoding_must_be_one_and_needs_a_text(tmp_path):
    for wrong in ("western", "base64"):
        with pytest.raises(ValueError, match=f"'{wrong}' is not a text encoding"):
            TableOptions(encoding=wrong)
    with pytest.raises(RaytraitsError, match="remove encoding: gbk"):
        read_table(workbook(tmp_path / "t.xlsx"), ["id"], TableOptions(encoding="gbk"))
