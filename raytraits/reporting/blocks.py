"""What a section of the report is made of, apart from paragraphs and tables."""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from raytraits.results.text_table import TextTable


@dataclass(frozen=True)
class Picture:
    """A figure that has been saved. Its images are data addresses."""

    name: str
    section: str
    title: str
    caption: str
    legend: list[str]
    panels: list[tuple[str, str]]  # the title and the image of each


@dataclass(frozen=True)
class Gallery:
    title: str
    photos: list[tuple[str, str]]  # the image and the caption of each


@dataclass(frozen=True)
class Listing:
    title: str
    items: list[str]


Block = str | TextTable | Picture | Gallery | Listing


def data_url(image: Image.Image, kind: str, **options: int) -> str:
    image.save(file := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
