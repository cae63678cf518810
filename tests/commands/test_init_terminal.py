"""The questions of `init`, answered through a real pseudo-terminal."""

import os
import sys

import pexpect
import pytest
from typer.testing import CliRunner

from raytraits.cli import app
from raytraits.data.ratings.labels import read_labels
from raytraits.study.reading import load_study
from tests.exports import DOMINANCE, FACES, TRUST, loop, qualtrics, written

ENTER, DOWN, SPACE = "\r", "\x1b[B", " "


def photos(folder, names):
    for name in names:
        written(folder / "photos" / f"{name}.jpg", "")


def answer(table, dialogue):
    arguments = [
        "-c",
        "from raytraits.cli import app; app()",
        "init",
        "photos",
        table,
        "-o",
        "s.yaml",
    ]
    environment = os.environ | {
        "TERM": "xterm",
        "PROMPT_TOOLKIT_NO_CPR": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    terminal = pexpect.spawn(
        sys.executable,
        arguments,
        env=environment,
        encoding="utf-8",
        timeout=120,
        dimensions=(40, 200),
    )
    for shown, keys in dialogue:
        terminal.expect_exact(shown)
        terminal.send(keys)
    terminal.expect(pexpect.EOF)
    terminal.close()
    return terminal


def labels():
    dataset = next(iter(load_study("s.yaml")[1].datasets.values()))
    return {
        trait: pytest.approx(list(own)) for trait, own in read_labels("set", dataset).labels.items()
    }


def test_a_qualtrics_export_from_the_first_question_to_what_was_understood(tmp_path):
    photos(tmp_path, FACES)
    columns = loop(answer=lambda rating: "Extremely" if rating == 7 else rating)
    columns = [(name, question.replace("dominant", "bossy"), a) for name, question, a in columns]
    qualtrics(columns, first="Survey Preview")(tmp_path)
    terminal = answer(
        "t.csv",
        [
            (
                "How bossy is this face?): 8 photos, 4 raters, 32 of 40 ratings",
                DOWN + SPACE + ENTER,
            ),
            ("Which number is 'Extremely'", "7" + ENTER),
            ("lowest and highest possible ratings", "7 to 1" + ENTER),
            ("Type two numbers, the lower first", "\x15" + "1 to 7" + ENTER),
            ("a different person in each of the 8 photos", DOWN + ENTER),
            (
                "is non-commercial and binds the model that you train. It downloads 1,004",
                "n" + ENTER,
            ),
        ],
    )
    assert terminal.exitstatus == 0
    assert "trustworthiness (1 to 7): 32 ratings of 8 photos by 4 raters" in terminal.before
    assert labels() == {
        "trustworthiness": list(TRUST[1:].mean()),
        "bossy": list(DOMINANCE[1:].mean()),
    }


def test_a_column_that_tells_two_photos_apart_and_a_question_put_off(tmp_path):
    photos(tmp_path, [f"{kind}-50{number}" for kind in ("calm", "grin") for number in range(6)])
    rows = [f"50{number},{kind},{1 + number + kind}" for number in range(6) for kind in (0, 1)]
    written(tmp_path / "t.csv", "\n".join(["PhotoID,Kind,trust", *rows]))
    terminal = answer(
        "t.csv",
        [
            ("0 is grin-500.jpg", DOWN + DOWN + ENTER),
            ("lowest and highest possible ratings", "1 to 7" + ENTER),
            ("Who is pictured?", ENTER),
            ("Borrow from OMI", "n" + ENTER),
        ],
    )
    assert terminal.exitstatus == 0 and "with open questions" in terminal.before
    study = tmp_path / "s.yaml"
    study.write_text(study.read_text().replace("# person_pattern", "person_pattern"))
    assert labels() == {"trustworthiness": [2, 3, 4, 5, 6, 7, 1, 2, 3, 4, 5, 6]}


def test_options_answer_the_questions_and_without_them_the_file_is_still_written(tmp_path):
    photos(tmp_path, FACES)
    qualtrics([(name, question[:-12], a) for name, question, a in loop()])(tmp_path)
    unasked = CliRunner().invoke(app, ["init", "photos", "t.csv", "-o", "open.yaml"])
    assert unasked.exit_code == 0 and "Wrote open.yaml, with open questions" in unasked.output
    options = "--trait strength=3_Q2 --scale 1 7 --reversed strength --one-photo-per-person"
    options += " --set leave_out_responses=[unfinished] -o s.yaml"
    assert CliRunner().invoke(app, ["init", "photos", "t.csv", *options.split()]).exit_code == 0
    assert labels() == {"strength": list(8 - DOMINANCE[:4].mean())}
