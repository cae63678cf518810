"""The same ratings, saved as each survey tool saves them."""

import csv
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pyreadstat

FACES = ["arlo", "bex", "cato", "dune", "esk", "faro", "gale", "hob"]
RATERS = [f"5f3a{number}c" for number in range(5)]
RNG = np.random.default_rng(1)
TRUST, DOMINANCE = (pd.DataFrame(RNG.integers(1, 8, (5, 8)), RATERS, FACES) for _ in range(2))
BOTH = {"trustworthiness": TRUST, "dominance": DOMINANCE}
ASKED = {"How trustworthy is this face?": TRUST, "How dominant is this face?": DOMINANCE}
LABELS = {1: "1 - Not at all", 4: "Neither (4)", 7: "7 - Very much"}


def text(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


def qualtrics_rows(columns, import_ids=True, first="IP Address"):
    """`columns` has a name, a question and the answers of each."""
    own = [
        ("StartDate", "Start Date", ["2024-01-01 10:00:00"] * 5),
        ("Status", "Response Type", [first, *["IP Address"] * 4]),
        ("Progress", "Progress", [100, 100, 100, 100, 60]),
        ("Duration (in seconds)", "Duration (in seconds)", [211, 408, 322, 380, 95]),
        ("Finished", "Finished", ["True"] * 4 + ["False"]),
        ("ResponseId", "Response ID", [f"R_{rater}" for rater in RATERS]),
        ("Q9", "How is your eyesight?", ["Good", "Average", "Good", "Poor", "Good"]),
        ("Q10", "Your age", [1, 2, 3, 4, 5]),
    ]
    names, questions, answers = zip(*own, *columns, strict=True)
    ids = [[json.dumps({"ImportId": name}) for name in names]] if import_ids else []
    return [names, questions, *ids, *zip(*answers, strict=True)]


def loop(field="{}.jpg", answer=str):
    """A loop with two questions and a timer. Its turns are not in the order of the photos."""
    return [
        column
        for turn, face in enumerate(reversed(FACES), 1)
        for shown in [field.format(face, turn)]
        for column in [
            *(
                (f"{turn}_Q{number}", f"{shown} - {question}", list(map(answer, ratings[face])))
                for number, (question, ratings) in enumerate(ASKED.items(), 1)
            ),
            (f"{turn}_Q3_First Click", f"{shown} - Timing - First Click", [1.5, 2, 3, 4, 5]),
        ]
    ]


def qualtrics(columns, **options):
    return lambda folder: written(folder / "t.csv", text(qualtrics_rows(columns, **options)))


def written(path, content, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content, encoding, newline="")
    return path


def qualtrics_tsv(folder):
    return written(folder / "t.tsv", text(qualtrics_rows(loop()), delimiter="\t"), "utf-16")


def qualtrics_workbook(folder):
    pd.DataFrame(qualtrics_rows(loop(), False)).to_excel(
        folder / "t.xlsx", header=False, index=False
    )
    return folder / "t.xlsx"


def qualtrics_legacy(folder):
    own = [("V1", "ResponseID", [f"R_{rater}" for rater in RATERS]), ("V7", "Status", [0] * 5)]
    names, questions, answers = zip(*own, *loop(), strict=True)
    return written(folder / "t.csv", text([names, questions, *zip(*answers, strict=True)]))


def spss(folder):
    """A further respondent has only codes that stand for no answer."""
    columns = [one for one in loop(answer=float) if "Click" not in one[0]]
    frame = pd.DataFrame({f"A{name}": [*answers, 9] for name, _, answers in columns})
    pyreadstat.write_sav(
        frame,
        folder / "t.sav",
        column_labels=[question for _, question, _ in columns],
        missing_ranges={name: [9] for name in frame},
        variable_value_labels={name: {1: "Not at all", 7: "Very"} for name in frame},
    )
    return folder / "t.sav"


def spss_with_coded_photos(folder):
    rows = [
        (n, 8 - FACES.index(f), TRUST[f][r], DOMINANCE[f][r])
        for n, r in enumerate(RATERS)
        for f in FACES
    ]
    frame = pd.DataFrame(rows, columns=["subject", "stim", "trust", "dom"], dtype=float)
    labels = {"stim": {8 - number: f"{face}.jpg" for number, face in enumerate(FACES)}}
    pyreadstat.write_sav(frame, folder / "t.sav", variable_value_labels=labels)
    return folder / "t.sav"


def psychopy_files():
    header = [
        "face",
        "trials.thisN",
        "trust.response",
        "trust.rt",
        "dom_key.keys",
        "participant",
        "frameRate",
    ]
    for rater in RATERS:
        rows = [
            [f"stim/{f}.jpg", n, TRUST[f][rater], 1.5 + n, f"['{DOMINANCE[f][rater]}']", rater, 60]
            for n, f in enumerate(FACES)
        ]
        yield f"{rater}_2024.csv", text([header, ["", "", "", "", "", rater, 60], *rows, ["", 9]])
        yield f"{rater}_2024.log", "0.1 EXP started"
    yield "left_at_once.csv", text([["participant", "frameRate"], ["x", 60]])
    yield "only_header.csv", text([header])


def folder_of(files):
    def write(folder):
        for name, content in files():
            written(folder / "data" / name, content)
        return folder / "data"

    return write


def zip_of(files):
    def write(folder):
        with zipfile.ZipFile(folder / "t.zip", "w") as archive:
            for name, content in files():
                archive.writestr(f"data/{name}", content)
        return folder / "t.zip"

    return write


def jspsych_trials(rater):
    yield {"trial_type": "instructions", "rt": 900}
    for face in FACES:
        yield {"trial_type": "html-keyboard-response", "stimulus": "<p>+</p>"}
        yield {"trial_type": "html-keyboard-response", "stimulus": f'<img src="img/{face}.jpg">'}
        answers = {"trust": int(TRUST[face][rater]), "dominance": int(DOMINANCE[face][rater])}
        yield {"trial_type": "survey-likert", "rt": 2000, "response": answers}
    yield {"trial_type": "survey-likert", "rt": 800, "response": {"trust": 7, "age": 30}}


def jspsych_files():
    for rater in RATERS:
        trials = pd.DataFrame(jspsych_trials(rater))
        trials["response"] = trials.response.map(json.dumps, na_action="ignore")
        yield f"{rater}.csv", trials.to_csv(index=False)
        yield f"{rater}.json", json.dumps([*jspsych_trials(rater)])


def jatos(folder):
    return written(folder / "t.txt", "\n".join(json.dumps([*jspsych_trials(r)]) for r in RATERS))


def gorilla(folder):
    rows = [
        [
            "Event Index",
            "UTC Timestamp",
            "Participant Private ID",
            "Screen Name",
            "Zone Type",
            "Response",
            "picture",
        ]
    ]
    for rater in RATERS:
        rows.append([1, len(rows), rater, "intro", "response_text_entry", 31, ""])
        for face in FACES:
            for screen, ratings in BOTH.items():
                rows.append(
                    [2, len(rows), rater, screen, "content_audio", "STARTED", f"{face}.jpg"]
                )
                rows.append(
                    [
                        3,
                        len(rows),
                        rater,
                        screen,
                        "response_slider_endValue",
                        ratings[face][rater],
                        f"{face}.jpg",
                    ]
                )
    return written(folder / "t.csv", text([*rows, ["END OF FILE"]]))


def mturk(columns, cells, faces=FACES):
    header = [
        "HITId",
        "RequesterAnnotation",
        "WorkerId",
        "AssignmentStatus",
        *columns,
        "Approve",
        "Reject",
    ]
    rows = [
        [f"H{face}", "BatchId:1;Id:2;", rater, "Approved", *cells(face, rater)]
        for face in faces
        for rater in RATERS
    ]
    return lambda folder: written(folder / "t.csv", text([header, *rows], quoting=csv.QUOTE_ALL))


def _crowd_form(face, rater):
    buttons = {str(n): bool(n == TRUST[face][rater]) for n in range(1, 8)}
    answers = [{"trust": buttons, "dominant": int(DOMINANCE[face][rater])}]
    return f"https://example.org/o/set%2F{face}.jpg?token=1", json.dumps(answers)


def _buttons(face, rater):
    return (
        face,
        *(str(n == TRUST[face][rater]).lower() for n in range(1, 8)),
        DOMINANCE[face][rater],
    )


def _two_photos(pair, rater):
    return [cell for f in pair for cell in (f"{f}.jpg", TRUST[f][rater], DOMINANCE[f][rater])]


def files_by_trait():
    for rater in RATERS:
        for trait, ratings in {"trust": TRUST, "dom": DOMINANCE}.items():
            yield f"{rater}_{trait}.csv", text([["image", "rating"], *ratings.loc[rater].items()])


def files_with_their_own_columns():
    for name, content in files_by_trait():
        trait = name.removesuffix(".csv").partition("_")[2]
        yield f"{name[:6]}{len(trait)}.csv", content.replace("rating", trait)


def sheets_by_trait(folder):
    with pd.ExcelWriter(folder / "t.xlsx") as book:
        for trait, ratings in BOTH.items():
            ratings.to_excel(book, sheet_name=trait.title())
    return folder / "t.xlsx"


def named_columns(folder):
    wide = pd.concat([TRUST.add_suffix("_trust"), DOMINANCE.add_suffix("_dom")], axis=1)
    return written(folder / "t.csv", wide.assign(age=3).to_csv())


MATRIX = [
    (f"Q{5 + n}_{item}", f"Rate {face}.jpg - {trait.title()}", ratings[face])
    for n, face in enumerate(FACES)
    for item, (trait, ratings) in enumerate(BOTH.items(), 1)
]
PHOTOS_AS_ROWS = [
    (f"Q{number}_{row}", f"{question} - {face}", ratings[face])
    for number, (question, ratings) in enumerate(ASKED.items(), 1)
    for row, face in enumerate(FACES, 1)
]
# Two loops whose headers are the same, though their questions are not.
TWO_BLOCKS = [(f"{(int(name[0]) - 1) % 4 + 1}{name[1:]}", *rest) for name, *rest in loop()]

MEN_AND_WOMEN = [
    (name, question.replace("face", "man" if number < 12 else "woman"), answers)
    for number, (name, question, answers) in enumerate(loop())
]

EXPORTS = {
    "qualtrics loop": qualtrics(loop()),
    "qualtrics addresses": qualtrics(loop("https://example.org/faces/{}.jpg")),
    "qualtrics choices": qualtrics(loop("{}", lambda rating: LABELS.get(rating, rating))),
    "qualtrics two header rows": qualtrics(loop(), import_ids=False),
    "qualtrics matrix": qualtrics(MATRIX),
    "qualtrics photos as rows": qualtrics(PHOTOS_AS_ROWS),
    "qualtrics two blocks": qualtrics(TWO_BLOCKS),
    "qualtrics men and women": qualtrics(MEN_AND_WOMEN),
    "qualtrics zip": zip_of(lambda: [("survey.csv", text(qualtrics_rows(loop())))]),
    "qualtrics tsv": qualtrics_tsv,
    "qualtrics workbook": qualtrics_workbook,
    "qualtrics legacy": qualtrics_legacy,
    "spss": spss,
    "spss coded photos": spss_with_coded_photos,
    "psychopy folder": folder_of(psychopy_files),
    "psychopy zip": zip_of(psychopy_files),
    "jspsych csv": folder_of(jspsych_files),
    "jspsych json": folder_of(
        lambda: [(f"{r}.json", json.dumps([*jspsych_trials(r)])) for r in RATERS]
    ),
    "jatos": jatos,
    "gorilla": gorilla,
    "mturk json": mturk(["Input.url", "Answer.taskAnswers"], _crowd_form),
    "mturk buttons": mturk(
        ["Input.face", *(f"Answer.trust.{n}" for n in range(1, 8)), "Answer.dom"], _buttons
    ),
    "mturk two photos": mturk(
        [f"{name}{n}" for n in (1, 2) for name in ("Input.image", "Answer.trust", "Answer.dom")],
        _two_photos,
        list(zip(FACES[:4], FACES[4:], strict=True)),
    ),
    "files by trait": folder_of(files_by_trait),
    "files with their own columns": folder_of(files_with_their_own_columns),
    "sheets by trait": sheets_by_trait,
    "named columns": named_columns,
}
