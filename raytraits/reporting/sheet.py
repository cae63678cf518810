"""Lays a figure out as panels of one fixed size, each with its own title and axes.

The report shows the panels side by side or, on a phone, one below the other at the same size.
Fixed margins also spare matplotlib from measuring every label, which took most of its time.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from textwrap import fill, wrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

GREY = "#767676"
DPI, MOST_COLUMNS = 180, 3
# In inches
WIDTH, LINE, LEFT, RIGHT, BELOW, GAP = 3.2, 0.16, 0.6, 0.15, 0.45, 0.1
LETTERS = 42  # that fit across a panel
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.unicode_minus": False,  # it would put a second font in each PDF, which is slow
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.markersize": 4.5,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # users' names may hold a $
}
Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels
Looks = Mapping[str, Mapping[str, Any]]


class Sheet:
    def __init__(
        self,
        titles: Sequence[str],
        height: float,
        labels: tuple[str, str],
        notice: str,
        legend: Looks | None = None,
        left: float = LEFT,
    ) -> None:
        """`height` is that of each panel's axes, and `left` is the room beside them."""
        self.titles, self.legend_names = titles, list(legend or {})
        columns = min(len(titles), MOST_COLUMNS)
        letters = round(LETTERS * (WIDTH - max(0, left - LEFT)) / WIDTH) - 8
        headings = ["\n".join(fill(line, letters) for line in t.split("\n")) for t in titles]
        above = GAP + LINE * max(len(heading.splitlines()) for heading in headings)
        keys, key_columns = _split(self.legend_names, columns)
        lines = [math.ceil(sum(len(wrap(n, LETTERS)) for n in own) / key_columns) for own in keys]
        top, row = GAP + LINE * max(lines) if keys else 0, above + height + BELOW
        footer = wrap(notice, 58 * columns)
        bottom = top + row * math.ceil(len(titles) / columns)
        self._size = WIDTH * columns, bottom + GAP + 0.75 * LINE * len(footer)
        self.figure = Figure(self._size, DPI)
        self.figure.text(
            *self._at(GAP, bottom + GAP / 2), "\n".join(footer), size=6.5, color=GREY, va="top"
        )

        self.legend_boxes = [_box(WIDTH * number, 0, top) for number in range(len(keys))]
        for number, names in enumerate(keys):
            self.figure.legend(
                [Line2D([], [], **(legend or {})[name]) for name in names],
                [fill(name, LETTERS) for name in names],
                loc="upper left",
                bbox_to_anchor=self._at(WIDTH * number, 0),
                ncols=key_columns,
                frameon=False,
                labelspacing=0.3,
                columnspacing=1,
                handletextpad=0.4,
            )

        self.panels: list[Axes] = []
        self.boxes: list[Box] = []
        width = WIDTH - left - RIGHT
        for number, heading in enumerate(headings):
            x, y = WIDTH * (number % columns), top + row * (number // columns)
            self.boxes.append(_box(x, y, row))
            corner = self._at(x + left, y + above + height)
            axes = self.figure.add_axes((*corner, width / self._size[0], height / self._size[1]))
            axes.set(title=heading, xlabel=labels[0], ylabel=labels[1])
            axes.xaxis.set_label_coords(0.5, -0.25 / height)
            axes.yaxis.set_label_coords(-0.42 / width, 0.5)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            self.panels.append(axes)

    def __iter__(self) -> Iterator[Axes]:
        return iter(self.panels)

    def same_limits(self, name: str) -> None:
        """Give all panels the same "xlim" or "ylim", so that they can be compared."""
        ends = [end for axes in self for end in getattr(axes, f"get_{name}")()]
        for axes in self:
            axes.set(**{name: (min(ends), max(ends))})

    def _at(self, x: float, down: float) -> tuple[float, float]:
        return x / self._size[0], 1 - down / self._size[1]


def _split(names: list[str], parts: int) -> tuple[list[list[str]], int]:
    """Share a legend among the columns of panels. Also return how many names fit side by side."""
    if not names:
        return [], 1
    across = max(1, (LETTERS + 8) // (max(map(len, names)) + 6))
    each = across * max(2, math.ceil(len(names) / across / parts))
    return [names[start : start + each] for start in range(0, len(names), each)], across


def _box(x: float, y: float, height: float) -> Box:
    return round(x * DPI), round(y * DPI), round((x + WIDTH) * DPI), round((y + height) * DPI)
