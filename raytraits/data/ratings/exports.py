"""What survey and experiment tools add to a table: further header rows, and marks on responses."""

import re

from raytraits.data.text import fold
from raytraits.study.dataset import Response

# Each of these columns shows that a program wrote the table.
TOOL_COLUMNS = {
    *("responseid", "hitid", "assignmentid", "eventindex"),  # Qualtrics, MTurk, Gorilla
    *("trialtype", "psychopyversion", "framerate"),  # jsPsych, PsychoPy and Pavlovia
}
EVENT_TYPES = ("Zone Type", "Response Type")  # in Gorilla's two kinds of task
LAST_ROW = "END OF FILE"  # of Gorilla's tables
# In a Qualtrics response these hold digits or an id. In the row of questions they hold words.
QUALTRICS_COLUMNS = {"startdate", "enddate", "durationinseconds", "responseid", "v1", "v8"}
IMPORT_ID = re.compile(r"\{.ImportId[^{}]*\}")  # in the third row
TYPOGRAPHY = str.maketrans("\u2013\u2014\u2018\u2019\u201c\u201d", "--''\"\"")
# By column, the values that mark a response. Qualtrics writes either words or their codes.
MARKS: dict[Response, dict[str, str]] = {
    "previews": {"Status": r".*(preview|test).*|1|2|9|17", "DistributionChannel": "preview|test"},
    "unfinished": {"Finished": "false|0", "Participant Status": "live|incomplete"},
    "spam": {"Status": r".*spam|8|9|12|40"},
    "rejected": {"AssignmentStatus": "rejected", "Participant Status": "rejected"},
}


def written_by_a_tool(names: list[str]) -> bool:
    return not TOOL_COLUMNS.isdisjoint(map(_squashed, names))


def may_stop_short(names: list[str]) -> bool:
    """Tell whether the table's program leaves off empty cells at the end of a row."""
    return written_by_a_tool([name for name in names if _squashed(name) != "responseid"])


def plain_question(text: str) -> str:
    """Undo the dashes, quotes and spaces that a word processor may have changed."""
    return " ".join(text.translate(TYPOGRAPHY).split())


def _squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def qualtrics_rows(names: list[str], below: dict[int, list[str]]) -> tuple[list[str], list[int]]:
    """Return the text of each column's question, and the rows that continue the header."""
    rows = list(below)[:2]
    ids = [row for row in rows if any(map(IMPORT_ID.fullmatch, below[row][:2]))]
    if not rows or rows[0] in ids:
        return [], ids
    cells = below[rows[0]]
    own = [
        cell
        for name, cell in zip(names, cells, strict=False)
        if _squashed(name) in QUALTRICS_COLUMNS
    ]
    worded = all(cell and not re.search(r"\d|^R_", cell) for cell in own)
    titled = any(_squashed(cell) in ("responseid", "startdate") for cell in own)
    if ids or (worded and (titled or (len(own) > 2 and written_by_a_tool(names)))):
        padded = [*cells, *[""] * len(names)][: len(names)]
        return list(map(plain_question, padded)), [rows[0], *ids]
    return [], []
