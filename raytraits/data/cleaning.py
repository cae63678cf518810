"""Decides each photo's fate, and words the reason."""

from collections.abc import Collection

from raytraits.study.dataset import Dataset, Flaw

FINDINGS = {
    "unreadable": "the file is empty, truncated, unreadable or not an image",
    "blank": "the photo is nearly black or blank",
    "no_face": "no face found",
    "several_faces": "several faces found",
    "cut_off": "landmarks outside the photo",
}
IF_KEPT = {
    "no_face": "; framed like the set's other photos",
    "several_faces": "; framed on the largest",
    "cut_off": "",
}
COPY_OF_TARGET = "this photo, or another of this person, is in the target set"
ID_IN_TARGET = "the target set has this person id (if by chance, set different_people: true)"


def kept_flaws(dataset: Dataset, is_target: bool) -> Collection[Flaw]:
    """Raters saw a target's profiles and tight crops, so by default those stay."""
    if dataset.keep is not None:
        return dataset.keep
    return ("no_face", "cut_off") if is_target else ()


def fate(finding: str, keep: Collection[str]) -> tuple[str, str]:
    """The status and reason for faces.csv."""
    if finding == "one_face":
        return "kept", ""
    if finding in keep:
        return "kept", FINDINGS[finding] + IF_KEPT[finding]
    return "dropped", FINDINGS[finding]
