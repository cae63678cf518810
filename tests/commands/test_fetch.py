import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import raytraits
from raytraits import RaytraitsError
from raytraits.commands import fetch as download
from raytraits.commands.fetch import BATCH, SOURCES, Source
from raytraits.files import digest
from raytraits.study.reading import load_study
from tests.exports import FACES, named_columns, written

FILES = {f"images/{number}.jpg": b"%d" % number * 100 for number in range(BATCH + 10)}


def checksums(sha256s):
    return [digest(sha256s[at : at + BATCH]) for at in range(0, len(sha256s), BATCH)]


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(name := self.path[1:])
            self.send_response(200)
            self.send_header("Content-Length", str(len(FILES[name])))
            self.end_headers()
            self.wfile.write(server.faults.pop(name, FILES[name]))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults = [], {}
        sums = checksums([hashlib.sha256(content).hexdigest() for content in FILES.values()])
        source = Source(f"http://127.0.0.1:{server.server_port}/", "Terms", list(FILES), sums)
        monkeypatch.setattr(download, "SOURCES", {"omi": source})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def contents(folder):
    return {f"images/{path.name}": path.read_bytes() for path in folder.glob("images/*")}


def test_a_broken_connection_costs_only_the_file_in_flight(server, tmp_path, capsys):
    server.faults[broken := f"images/{BATCH + 8}.jpg"] = b"half"
    with pytest.raises(RaytraitsError, match="same command continues"):
        raytraits.fetch("omi", data=tmp_path)
    assert capsys.readouterr().err.startswith("Terms")
    assert contents(raytraits.fetch("omi", data=tmp_path)) == FILES
    raytraits.fetch("omi", data=tmp_path)
    assert sorted(server.asked) == sorted([*FILES, broken])


def test_a_wrong_file_is_never_kept_and_a_users_own_never_replaced(server, tmp_path):
    server.faults["images/3.jpg"] = b"4" * 100
    with pytest.raises(RaytraitsError, match="do not match their checksum"):
        raytraits.fetch("omi", data=tmp_path)
    assert contents(tmp_path / "omi") == {}
    (mine := raytraits.fetch("omi", data=tmp_path) / "images/3.jpg").write_bytes(b"edited")
    with pytest.raises(RaytraitsError, match="Move those"):
        raytraits.fetch("omi", data=tmp_path)
    assert mine.read_bytes() == b"edited"


def test_omis_checksums_are_those_of_the_originals(real_data):
    lines = (real_data / "omi" / "upstream.sha256").read_text().splitlines()
    known = dict(reversed(line.split()) for line in lines)
    assert checksums([known.pop(file) for file in SOURCES["omi"].files]) == SOURCES["omi"].checksums
    assert not known


@pytest.fixture
def init(tmp_path):
    for face in FACES:
        written(tmp_path / "photos" / f"{face}.jpg", "")

    def init(name, **options):
        answers = {"scale": (1, 7), "one_photo_per_person": True}
        starter = raytraits.init(
            "photos", named_columns(tmp_path), output=name, **answers | options
        )
        return starter, load_study(starter.file)[1]

    return init


def test_init_downloads_only_after_a_yes_and_once_per_machine(server, init, home):
    starter, study = init("unasked.yaml")
    assert not server.asked and not study.sources
    assert f"raytraits fetch omi --data {home}" in starter.borrowing
    starter, study = init("yes.yaml", borrow=True)
    assert study.datasets["omi"].root == str(home / "omi") and contents(home / "omi") == FILES
    assert list(study.regimes) == ["baseline", "borrowed"] and list(study.models) == ["encoder"]
    assert "non-commercial and binds the model" in starter.borrowing
    assert init("later.yaml")[1].sources == ["omi"] and not init("no.yaml", borrow=False)[1].sources
    assert len(server.asked) == len(FILES)


def test_a_failed_download_keeps_the_answers_and_half_a_copy_is_never_borrowed(server, init):
    server.faults[f"images/{BATCH + 8}.jpg"] = b"half"
    starter, study = init("failed.yaml", borrow=True)
    assert "could not be downloaded" in starter.borrowing and not study.sources
    assert study.traits == ("trustworthiness", "dominance") and not init("next.yaml")[1].sources
    starter.file.write_text(starter.text.replace("# omi:", "omi:").replace("# regimes", "regimes"))
    assert load_study(starter.file)[1].sources == ["omi"]


def test_init_borrows_from_a_copy_that_the_user_has(server, init, tmp_path):
    raytraits.fetch("omi")
    assert init("here.yaml", borrow=True)[1].datasets["omi"].root == str(tmp_path / "omi")
    with pytest.raises(RaytraitsError, match="it has no attribute_means"):
        init("named.yaml", omi="omi")
    (tmp_path / "omi" / "attribute_means.csv").touch()
    assert init("named.yaml", omi="omi")[1].sources == ["omi"]
    assert len(server.asked) == len(FILES)
