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

from raytraits.errors import RaytraitsError
from raytraits.models.base import in_words
from raytraits.own_files import Receipts, updating
from raytraits.progress import Progress
from raytraits.results.answer import MOST_NAMED
from raytraits.results.format import FORMAT_VERSION, plain_errors, require_known_format
from raytraits.results.text_table import cell

FILE = "explanation.json"
MODEL, WHOLE = "model", "whole face"
KINDS = [("measure", "measures", ""), ("attribute", "predicted attributes", "perceived")]
CAUTION = (
    "These are associations in these raters' judgements. They are not causes, and they say "
    "nothing about anyone's character."
)
OF_ATTRIBUTES = "a model's prediction of what OMI's raters would perceive, not a fact about anyone"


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
        if not self.explanations.clear[self.explanations.trait == trait].any():
            yield f"Nothing goes clearly with perceived {trait}."
            return
        totals = self.totals(trait)
        whole = cell({"value": totals[WHOLE]["value"]}, "z.2f")
        score = f"an R² of {whole}" if whole else "no score"
        yield f"For perceived {trait}, the model that was refitted on the whole face has {score}."
        if alone := self.clear(trait, "region_alone"):
            each = ", each on its own," if len(alone) > 1 else " alone,"
            yield f"From {_listed(alone, 'the')}{each} the R² is clearly above 0."
        else:
            yield "No region clearly predicts it alone."
        if needed := self.clear(trait, "region_hidden"):
            yield f"The R² clearly falls without {_listed(needed, 'the', 'by ')}."
        elif alone:
            yield "No single region is clearly needed."
        for kind, noun, word in KINDS:
            if cues := [one for one in self.clear(trait, kind) if one["name"] != trait]:
                named = _listed(cues[:MOST_NAMED], word, "r = ")
                yield f"Of the {noun}, the ratings go most with {named}."
        model = totals.get(MODEL, totals[WHOLE])
        if (own := totals.get("attributes")) and model["low"] > 0:
            share = max(0, own["value"]) / model["value"]
            part = f"{share:.0%} of" if share < 1 else "at least as much as"
            yield (
                f"Together, the attributes give an R² of {own['value']:z.2f}, which is {part} the "
                f"{'study' if MODEL in totals else 'whole face'}'s own {model['value']:.2f}."
            )

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for words in self.answer.values():
            yield Text(f"\n{words}")
        attributes = f" Each attribute is {OF_ATTRIBUTES}." if self.has_attributes else ""
        yield Text(f"\n{self.method}{attributes}\n{CAUTION}")

    @property
    def has_attributes(self) -> bool:
        return bool((self.explanations.kind == "attribute").any())


def _listed(cues: list[dict[Any, Any]], word: str, before: str = "") -> str:
    return in_words([f"{word} {cue['name']} ({before}{cue['value']:.2f})".lstrip() for cue in cues])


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
        cues, scores = (
            pd.DataFrame(content[name]).fillna(math.nan).infer_objects()
            for name in ("explanations", "scores")
        )
        return Explanation(folder, cues, scores, content["about"])
