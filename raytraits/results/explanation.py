"""What `raytraits explain` stores in a results folder, and its findings in words."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from raytraits.data import text
from raytraits.errors import RaytraitsError
from raytraits.models.base import in_words
from raytraits.own_files import Receipts, updating
from raytraits.progress import Progress
from raytraits.results.answer import MOST_NAMED
from raytraits.results.format import FORMAT_VERSION, plain_errors, require_known_format
from raytraits.results.migration import migrated_explanation
from raytraits.results.text_table import cell

FILE = "explanation.json"
MODEL, WHOLE = "model", "whole face"
SCORED = {MODEL: "the study's model", WHOLE: "the model that was refitted on the whole face"}
CAUTION = (
    "These are associations in these raters' judgements. They are not causes, and they say "
    "nothing about anyone's character."
)
OF_ATTRIBUTES = "a model's prediction of what OMI's raters would perceive, not a fact about anyone"
# Named as what goes with a trait, these would be quoted as findings about groups of people.
SENSITIVE = (
    *("asian", "black", "hispanic", "islander", "middle-eastern", "native", "white", "skin-color"),
    *("gay", "godly", "liberal", "electable", "privileged"),
)
OF_SENSITIVE = (
    "The summary never names attributes of race, sexuality, religion, politics or class, even "
    "where they go most with the ratings."
)


@dataclass(frozen=True, eq=False)
class Explanation:
    """What `explain` found."""

    folder: Path
    explanations: pd.DataFrame  # a row for each trait and cue
    scores: pd.DataFrame  # the R² of the model, the whole face, all measures and all attributes
    about: dict[str, Any]

    @property
    def method(self) -> str:
        """What was refitted, and what stood in for it."""
        failed = self.explanations.value[self.explanations.kind.str.startswith("region")].isna()
        gaps = " A region has no score where its training diverged." if failed.any() else ""
        return str(self.about["method"]) + gaps

    @property
    def answer(self) -> dict[str, str]:
        """Each trait's clear cues, in words."""
        traits = self.explanations.trait.unique()
        return {trait: " ".join(self._sentences(trait)) for trait in traits}

    def clear(self, trait: str, kind: str) -> list[dict[Any, Any]]:
        """Return the trait's clear cues of one kind, the strongest first."""
        table = self.explanations
        own = table[(table.trait == trait) & (table.kind == kind) & table.clear]
        return own.sort_values("value", key=abs, ascending=False, kind="stable").to_dict("records")

    def totals(self, trait: str) -> dict[Any, Any]:
        return self.scores[self.scores.trait == trait].set_index("name").to_dict("index")

    def _sentences(self, trait: str) -> Iterator[str]:
        own, totals = self.explanations[self.explanations.trait == trait], self.totals(trait)
        if own.p_adjusted.isna().all():
            yield (
                f"For perceived {trait}, no test was possible: too few people were rated, or "
                "their ratings do not vary."
            )
            return
        if not own.clear.any():
            yield f"Nothing goes clearly with perceived {trait}."
        scores = [
            f"{words} has " + (f"an R² of {score}" if score else "no score")
            for name, words in SCORED.items()
            if name in totals
            for score in [cell(totals[name], "z.2f")]
        ]
        yield f"For perceived {trait}, {', and '.join(scores)}."
        if totals[WHOLE]["low"] <= 0:
            yield "So even from the whole face, the refitted model does not clearly predict it."
        if own.clear.any():
            yield from self._regions(trait)
            yield from self._named_cues(trait)

    def _regions(self, trait: str) -> Iterator[str]:
        if alone := self.clear(trait, "region_alone"):
            each = ", each on its own," if len(alone) > 1 else " alone,"
            yield f"From {_listed(alone, 'the')}{each} the R² is clearly above 0."
        else:
            yield "No region clearly predicts it alone."
        if needed := self.clear(trait, "region_hidden"):
            yield f"The R² clearly falls without {_listed(needed, 'the', 'by ')}."
        elif alone:
            yield "No single region is clearly needed."

    def _named_cues(self, trait: str) -> Iterator[str]:
        attributes = f"{'other ' if self.leaves_out_own(trait) else ''}predicted attributes"
        kinds = [("measure", "measures", ""), ("attribute", attributes, "perceived")]
        sensitive = self.about["sensitive"]
        for kind, noun, word in kinds:
            clear = [
                one
                for one in self.clear(trait, kind)
                if kind == "measure" or not is_same_trait(one["name"], trait)
            ]
            if cues := [one for one in clear if one["name"] not in sensitive][:MOST_NAMED]:
                how = "most" if cues == clear[: len(cues)] else "clearly"
                yield f"Of the {noun}, the ratings go {how} with {_listed(cues, word, 'r = ')}."
            yield from self._within_subgroups(cues, word) if self.subgroups else ()
        totals = self.totals(trait)
        model = totals.get(MODEL, totals[WHOLE])
        if (own := totals.get("attributes")) and model["low"] > 0:
            yield (
                f"The {attributes} alone reach an R² of {cell(own, 'z.2f')}, beside the model's "
                f"{model['value']:.2f}."
            )

    def _within_subgroups(self, cues: list[dict[Any, Any]], word: str) -> Iterator[str]:
        """A cue that merely stops being clear is not named, since any column can do that."""
        turned, weaker = [], []
        for one in cues:
            ends = one["within_low"] / one["value"], one["within_high"] / one["value"]
            if all(end < 0 for end in ends):
                turned.append(one | {"value": one["within"]})
            elif all(end < 1 for end in ends):
                weaker.append(one | {"value": one["within"]})
        lead = f"Within the subgroups of {self.subgroups}, the ratings go"
        if turned:
            yield f"{lead} the opposite way with {_listed(turned, word, 'r = ')}."
        if weaker:
            yield f"{lead} clearly less with {_listed(weaker, word, 'r = ')}."
        if turned or weaker:
            yield "So the overall correlation comes at least in part from how the subgroups differ."

    def leaves_out_own(self, trait: str) -> bool:
        """Whether one of the attributes is this very trait."""
        names = self.explanations.name[self.explanations.kind == "attribute"].unique()
        return any(is_same_trait(name, trait) for name in names)

    @property
    def subgroups(self) -> str:
        """The subgroup columns that were partialled out, in words."""
        return in_words(names) if (names := self.about["subgroups"]) else ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for words in self.answer.values():
            yield Text(f"\n{words}")
        caveats = f" Each attribute is {OF_ATTRIBUTES}. {OF_SENSITIVE}"
        attributes = caveats if self.has_attributes else ""
        yield Text(f"\n{self.method}{attributes}\n{CAUTION}")

    @property
    def has_attributes(self) -> bool:
        return bool((self.explanations.kind == "attribute").any())


def is_same_trait(one: str, other: str) -> bool:
    """Match names loosely, so that "Trust" is OMI's "trustworthy"."""
    shared = set(text.traits_in(one)) & set(text.traits_in(other))
    return bool(shared) or text.words(one) == text.words(other)


def _listed(cues: list[dict[Any, Any]], word: str, before: str = "") -> str:
    def number(value: float) -> str:
        return "" if math.isnan(value) else f" ({before}{value:z.2f})"

    return in_words([f"{word} {cue['name']}{number(cue['value'])}".lstrip() for cue in cues])


def require_unedited(folder: Path) -> None:
    """An edited file is never replaced, so the report would go on showing its findings."""
    receipts = Receipts(folder)
    if receipts.of(path := folder / FILE) and not receipts.is_free(path):
        raise RaytraitsError(
            f"{path} was edited, and new findings would replace it. Rename or delete it, and "
            "explain again."
        )


def write_explanation(found: Explanation, shown_in: str) -> None:
    """Store all in one file. The tables are written from it, so editing them alters no report.

    The page `shown_in` is not always written again, so it goes if it has other findings.
    """
    tables = {
        name: table.astype(object).where(table.notna(), None).to_dict("list")
        for name, table in (("explanations", found.explanations), ("scores", found.scores))
    }
    content = json.dumps({"format_version": FORMAT_VERSION, "about": found.about, **tables})
    require_unedited(found.folder)
    differs = (path := found.folder / FILE).exists() and path.read_text() != content
    with updating(found.folder, Progress().say, obsolete=shown_in if differs else "") as draft:
        (draft / FILE).write_text(content)


def load_explanation(folder: Path) -> Explanation | None:
    if not (folder / FILE).exists():
        return None
    with plain_errors(folder / FILE) as path:
        require_known_format(content := json.loads(path.read_bytes()), path)
        content = migrated_explanation(content)
        cues, scores = (
            pd.DataFrame(content[name]).fillna(math.nan).infer_objects()
            for name in ("explanations", "scores")
        )
        return Explanation(folder, cues, scores, content["about"])
