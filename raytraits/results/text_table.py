"""A table as rows of plain text, which the report, the model card and a terminal can all show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]  # a row of one cell is a heading for those below it
    remark: str = ""
    text_columns: int = 1  # the others hold numbers

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Show it in as many parts as it takes to cut nothing off, each with the first column."""
        yield Text(f"\n{self.title}", "bold")
        names, *columns = zip(self.header, *self.rows, strict=True)
        while columns:
            shown = [names, columns.pop(0)]
            while columns and _width([*shown, columns[0]]) <= options.max_width:
                shown.append(columns.pop(0))
            table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
            for column in shown:
                table.add_column(Text(column[0]), justify="left" if column is names else "right")
            for row in list(zip(*shown, strict=True))[1:]:
                table.add_row(*map(Text, row))
            yield table
        if self.remark:
            yield Text(self.remark)


def cell(score: Mapping[Any, Any] | None, form: str = "z.3f", name: str = "") -> str:
    """Write a number with its interval. They are `name`, `name`_low and `name`_high if named."""
    keys = (name, f"{name}_low", f"{name}_high") if name else ("value", "low", "high")
    value, low, high = ((score or {}).get(key, math.nan) for key in keys)
    if math.isnan(value):
        return ""
    interval = "" if math.isnan(low + high) else f" [{low:{form}}, {high:{form}}]"
    return f"{value:{form}}{interval}"


def _width(columns: list[tuple[str, ...]]) -> int:
    return sum(max(map(len, cells)) + 1 for cells in columns)
