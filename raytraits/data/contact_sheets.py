"""Lays many small photos out on pages, for a look over them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

from matplotlib import get_data_path
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

COLUMNS, PER_SHEET = 14, 140
SIDE, GAP, LINE = 128, 6, 13


@dataclass(frozen=True)
class Tile:
    photo: NDArray[Any] | None
    name: str
    remark: str


def write_sheets(stem: Path, tiles: Iterable[Tile], notice: str) -> list[Path]:
    """Writes `stem`-1.jpg and so on; nothing if there are no tiles."""
    # Pillow's own font has hardly any letters beyond English.
    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 10)
    pictures = (_picture(tile, font) for tile in tiles)
    paths: list[Path] = []
    for number in count(1):
        if not (page := list(islice(pictures, PER_SHEET))):
            break
        (width, height), rows = page[0].size, -(-len(page) // COLUMNS)
        sheet = Image.new("RGB", (GAP + COLUMNS * width, 2 * LINE + rows * height), "white")
        ImageDraw.Draw(sheet).text((GAP, GAP), f"{stem.name}. {notice}", "black", font)
        for index, picture in enumerate(page):
            row, column = divmod(index, COLUMNS)
            sheet.paste(picture, (GAP + column * width, 2 * LINE + row * height))
        paths.append(stem.with_name(f"{stem.name}-{number}.jpg"))
        sheet.save(paths[-1], quality=90)
    return paths


def _picture(tile: Tile, font: ImageFont.FreeTypeFont) -> Image.Image:
    picture = Image.new("RGB", (SIDE + GAP, SIDE + 3 * LINE + GAP), "white")
    photo = Image.new("RGB", (1, 1), "grey") if tile.photo is None else Image.fromarray(tile.photo)
    picture.paste(ImageOps.pad(photo, (SIDE, SIDE), color="white"))
    folder, _, name = tile.name.rpartition("/")
    for line, text in enumerate([folder, name, tile.remark]):
        while font.getlength(text) > SIDE:
            text = f"{text[:-2]}…" if line == 2 else f"…{text[2:]}"
        ImageDraw.Draw(picture).text((0, SIDE + line * LINE), text, "black", font)
    return picture
