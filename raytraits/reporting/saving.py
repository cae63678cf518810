"""Saves a figure as PNG, PDF and CSV, and cuts it into the panels that the report shows."""

import warnings
from pathlib import Path

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from raytraits.reporting.blocks import Picture, data_url
from raytraits.reporting.figures import Plot
from raytraits.reporting.sheet import DPI, STYLE
from raytraits.results.answer import label
from raytraits.results.csv_files import write_csv
from raytraits.study.schema import Study

COMPRESSION = 3  # of 9; more takes twice the time to save a tenth of the size


def save(plot: Plot, study: Study, folder: Path) -> Picture:
    numbers = plot.numbers
    write_csv(numbers.assign(note=study.short_notice), folder / f"{plot.name}.csv")
    if "regime" in numbers:
        arms = zip(numbers.model, numbers.regime, strict=True)
        numbers = numbers.assign(arm=[label(study, *arm) for arm in arms])
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables show such names in full
        sheet = plot.draw(numbers)
        pixels, size = FigureCanvasAgg(sheet.figure).print_to_buffer()  # type: ignore[no-untyped-call]
        sheet.figure.savefig(folder / f"{plot.name}.pdf", metadata={"CreationDate": None})
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image.save(folder / f"{plot.name}.png", dpi=(DPI, DPI), compress_level=COMPRESSION)
    legend, panels = (
        [data_url(image.crop(box), "png", compress_level=COMPRESSION) for box in boxes]
        for boxes in (sheet.legend_boxes, sheet.boxes)
    )
    titled = list(zip(sheet.titles, panels, strict=True))
    return Picture(plot.name, plot.section, plot.title, plot.caption, legend, titled)
