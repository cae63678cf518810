"""Fills in the report and the model card. Whatever comes from a user's files is escaped."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import jinja2
from PIL import Image, ImageOps

from raytraits.data.photos import read_photo
from raytraits.errors import RaytraitsError
from raytraits.reporting import tables
from raytraits.reporting.blocks import Block, Gallery, Picture, data_url
from raytraits.reporting.glossary import glossary
from raytraits.reporting.licences import binding_terms
from raytraits.reporting.methods import methods
from raytraits.reporting.references import cited_in
from raytraits.reporting.sections import Section, sections
from raytraits.results.summary import Results

FACES_PER_END, FACE_SIDE = 6, 128
HOLDS_FACES = (
    "**This model holds an embedding of every training photo**, from which a face can be "
    "recognised and roughly redrawn. Share it only where you may share the photos."
)
ABOUT_FACES = (
    "Check the photos' licence and consent before sharing this file. The numbers are impressions "
    "of photos, and say nothing about these people."
)


def report_page(results: Results, figures: list[Picture], photos: Path | None = None) -> str:
    *parts, last = sections(results, figures)
    if photos:
        blocks: list[Block] = [*_extremes(results, photos)]
        if results.explanation:
            from raytraits.reporting.averages import averages  # slow to import, and seldom needed

            blocks[:0] = averages(results, results.explanation.about["arm"], photos)
        parts.append(Section("faces", "Faces", [ABOUT_FACES, *blocks]))
    return _render("report.html", results, sections=[*parts, last], glossary=glossary(results))


def model_card(results: Results) -> str:
    study, text = results.study, methods(results)
    cautions = [caution for name in study.models for caution in study.kind(name).cautions]
    shapes = results.stored.provenance["models"]
    cautions += [HOLDS_FACES for name, own in shapes.items() if study.kind(name).holds_faces(own)]
    return _render(
        "model-card.md",
        results,
        tables=tables,
        cautions=dict.fromkeys(cautions),
        terms=binding_terms(study),
        glossary=glossary(results),
        methods=text.split("\n\n"),
        references=cited_in(text),
    )


def _render(template: str, results: Results, **values: object) -> str:
    name = results.stored.provenance["study"]
    return _environment().get_template(template).render(values, results=results, name=name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("raytraits.reporting", "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        autoescape=jinja2.select_autoescape(["html"]),
    )
    environment.filters["text"] = _as_markdown
    return environment


def _as_markdown(value: object) -> str:
    return re.sub(r"([\\`*_<>|&$~]|\](?=\())", r"\\\1", " ".join(str(value).split()))


def _extremes(results: Results, photos: Path) -> Iterator[Gallery]:
    """Yield the photos with each trait's lowest and highest predictions."""
    _, own = results.of_leading_arm(results.predictions, results.main_task)
    for trait, rows in own[own["repeat"] == 0].groupby("trait", sort=False):
        ranked = rows.dropna(subset="rating").sort_values("prediction").to_dict("records")
        for end, some in (("lowest", ranked[:FACES_PER_END]), ("highest", ranked[-FACES_PER_END:])):
            pictures = [_thumbnail(photos / row["image"]) for row in some]
            captions = [f"{row['prediction']:.1f}; rated {row['rating']:.1f}" for row in some]
            title = f"Perceived {trait}: predicted {end}"
            yield Gallery(title, list(zip(pictures, captions, strict=True)))


def _thumbnail(path: Path) -> str:
    from raytraits.data.faces.decoding import decode  # slow to import, and seldom needed

    if isinstance(photo := decode(read_photo(path)), str):
        raise RaytraitsError(f"{path} cannot be read.")
    return data_url(ImageOps.contain(Image.fromarray(photo), (FACE_SIDE, FACE_SIDE)), "jpeg")
