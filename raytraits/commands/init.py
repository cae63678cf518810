"""`raytraits init`: writes a study file for a folder of photos and a table of ratings."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from raytraits.commands import fetch
from raytraits.data.ratings.labels import read_labels
from raytraits.data.starter import prompts
from raytraits.data.starter.draft import Draft
from raytraits.data.starter.interview import interview
from raytraits.data.starter.study_file import study_text
from raytraits.errors import RaytraitsError
from raytraits.prepare.face_set import face_set_of
from raytraits.study.base import only_keys
from raytraits.study.dataset import Dataset, Scales
from raytraits.study.messages import describe
from raytraits.workspace import machine_folder

PLAIN_FOLDERS = ("images", "photos", "img", "pictures", "stimuli", "faces")
OMI_TERMS = "Its licence, CC BY-NC-SA 4.0, is non-commercial and binds the model that you train."


@dataclass(frozen=True)
class InitResult:
    """What `init` wrote and understood."""

    file: Path
    text: str
    complete: bool  # if not, the study is refused until its user answers the open questions
    open_questions: list[str]
    understood: str  # raters, faces and ratings, with the first candidate for each open question
    borrowing: str  # whether the study borrows from OMI, or how to make it


def init(
    photos: str | Path,
    ratings: str | Path,
    *,
    output: str | Path | None = None,
    ask: bool = False,
    borrow: bool | None = None,
    omi: str | Path | None = None,
    **answers: Any,
) -> InitResult:
    """Write a study file for your data. It never replaces a file.

    What the files do not prove is asked, or else left open in the study file with its candidates.

    Args:
        photos: The folder of photos.
        ratings: The table of ratings, or a folder or zip file with a table per participant.
        output: The study file to write. By default, it is named after the folder of photos.
        ask: Whether to ask questions, which needs a terminal.
        borrow: Whether to borrow from OMI, which is downloaded if this machine has no copy. Its
            licence is non-commercial. By default, it borrows only if you agreed to that before.
        omi: A copy of OMI that you have already. This implies `borrow`.
        **answers: Any keys of a data set, such as `image_column="face"`, `scale=(1, 7)`,
            `traits={"trustworthiness": "Q1"}` or `one_photo_per_person=True`.

    Returns:
        The new file, the questions that are still open, and what was understood.
    """
    folder, table = (Path(given).expanduser().absolute() for given in (photos, ratings))
    named = folder.resolve()
    named = named.parent if named.name.lower() in PLAIN_FOLDERS else named
    name = re.sub(r"\W+", "_", named.name).strip("_")[:60] or "faces"
    file = Path(output or f"{name}.yaml").expanduser()
    if file.exists():
        raise RaytraitsError(f"{file} exists already. Choose another name with -o.")
    names = answers.pop("photo_names", None)
    paths = {"images": folder, "ratings": table}
    paths |= {"photo_names": Path(names).expanduser().absolute()} if names else {}
    for path in paths.values():
        if not path.exists():
            raise RaytraitsError(f"There is no {path}.")
    if omi and (borrow is False or not _is_omi(Path(omi).expanduser())):
        problem = (
            "it has no attribute_means.csv and images"
            if borrow is not False
            else "--no-borrow is given too"
        )
        raise RaytraitsError(f"{omi} cannot be borrowed from: {problem}.")

    draft = Draft(_given(answers), ask)
    draft.write({key: _as_seen_from(file, path) for key, path in paths.items()})
    try:
        people = interview(folder, table, paths.get("photo_names"), draft)
    except ValidationError as error:
        raise RaytraitsError("; ".join(describe(error))) from None
    draft.suggest({"licence": "Its authors and terms"}, "Shown in the report and model card:")
    questions = [entry.why for entry in draft.entries if entry.needs]
    understood, problem = _understood(name, draft.keys | paths, draft)

    # OMI cannot lend to itself.
    offered = not _is_omi(named)
    name = "my_omi" if offered and name == "omi" else name
    shared = machine_folder() / "omi"
    copies = [Path(omi).expanduser()] if omi else list(filter(_is_fetched, [Path("omi"), shared]))
    root = str((copies[0] if copies else shared).absolute()) if offered else ""

    # The answers are saved before anything else can fail or be stopped.
    text = study_text(name, draft.entries, people, root, borrow=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as new:
        new.write(text)
    if problem and not questions:
        raise RaytraitsError(f"{problem}\nYour answers are in {file}; you can mend it there.")
    borrows, note = (
        _borrow(True if omi else borrow, ask, copies, shared) if offered else (False, "")
    )
    if borrows and file.read_text("utf-8") == text:
        file.write_text(text := study_text(name, draft.entries, people, root, borrow=True), "utf-8")
    return InitResult(file, text, not questions, questions, understood or problem, note)


def _given(answers: dict[str, Any]) -> dict[str, Any]:
    """Turn the answers into the plain values of a study file."""
    try:
        only_keys(answers, Dataset.model_fields)
    except ValueError as error:
        raise RaytraitsError(str(error)) from None
    plain: dict[str, Any] = json.loads(json.dumps(answers, default=str))
    try:
        scale = TypeAdapter[Any](Scales | None).validate_python(plain.get("scale"))
    except ValidationError as error:
        raise RaytraitsError(f"scale: {'; '.join(describe(error))}") from None
    plain["scale"] = json.loads(re.sub(r"(?<=\d)\.0(?=[],])", "", json.dumps(scale)))  # 7 for 7.0
    return {key: value for key, value in plain.items() if value is not None}


def _understood(name: str, keys: dict[str, Any], draft: Draft) -> tuple[str, str]:
    """Read the ratings as `check` will. Return what it finds, or what stops it."""
    if draft.is_open("answers") and "answers" not in keys:
        return "", ""
    try:
        dataset = Dataset(**keys)
        return str(face_set_of(name, read_labels(name, dataset), [], dataset)), ""
    except ValidationError as error:
        return "", "; ".join(describe(error))
    except RaytraitsError as error:
        return "", str(error)


def _borrow(wanted: bool | None, ask: bool, copies: list[Path], shared: Path) -> tuple[bool, str]:
    """Get consent and OMI. Return whether the study borrows, and a sentence that says so."""
    if wanted is None and ask:
        download = "" if copies else " It downloads 1,004 photos, once."
        wanted = prompts.confirm(
            "Borrow from OMI's rated faces? That helps most with few faces of your own.\n"
            f"  {OMI_TERMS}{download}"
        )
    elif wanted is None and shared in copies:
        wanted = True
    fetching = (
        ""
        if copies
        else f"run  {shlex.join(['raytraits', 'fetch', 'omi', '--data', str(shared.parent)])}  and "
    )
    later = (
        f"To borrow from OMI, {fetching}remove the # before omi and regimes in the study file. "
        f"{OMI_TERMS}"
    )
    if not wanted:
        return False, later if wanted is None else ""
    if not copies:
        try:
            fetch.fetch("omi", data=shared.parent)
        except (RaytraitsError, OSError) as error:
            cause = str(error).removesuffix(" The same command continues from here.")
            return False, f"The study does not borrow yet: {cause}\n{later}"
    return True, f"The study borrows from OMI. {OMI_TERMS}"


def _is_omi(folder: Path) -> bool:
    return (folder / "attribute_means.csv").is_file() and (folder / "images").is_dir()


def _is_fetched(folder: Path) -> bool:
    return all((folder / file).is_file() for file in fetch.SOURCES["omi"].files)


def _as_seen_from(file: Path, path: Path) -> str:
    base, path = file.resolve().parent, path.parent.resolve() / path.name
    return str(path.relative_to(base) if path.is_relative_to(base) else path)
