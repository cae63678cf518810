"""Draws each figure from its table. Arms differ in marker as well as in colour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator

from raytraits.models.settings import SCALE
from raytraits.reporting.sheet import GREY, LEFT, LETTERS, LINE, RIGHT, WIDTH, Looks, Sheet
from raytraits.results.answer import RELIABILITY
from raytraits.statistics.scores import ALL, MEAN
from raytraits.study.schema import FLOOR, SELECTED

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
MARKERS = "os^DvPX"
TITLES = {MEAN: "mean of traits", ALL: "all traits as a vector"}
HEIGHT, NARROW = 1.8, 0.2  # in inches: of most axes, and beside axes that need no labels there
POINTS = range(int(SCALE[0]), int(SCALE[1]) + 1)
Panels = Iterator[tuple[Axes, pd.DataFrame]]


@dataclass(frozen=True)
class Drawer:
    arms: Sequence[str]  # in the order that decides their colours
    notice: str

    def scores(self, table: pd.DataFrame, metric: str) -> Sheet:
        arms = [arm for arm in table.arm.unique() if arm != FLOOR]
        dashes = {FLOOR: ":"} | ({RELIABILITY: "--"} if table.ceiling.notna().any() else {})
        lines = {name: {"color": GREY, "linestyle": dash} for name, dash in dashes.items()}
        sheet, panels = self.panels(table, "trait", (metric, ""), lines, 0.33 * len(arms), NARROW)
        for axes, rows in panels:
            for row in rows.to_dict("records"):
                if row["arm"] == FLOOR:
                    axes.axvline(row["value"], color=GREY, linestyle=":")
                    continue
                place, look = arms.index(row["arm"]), self._look(row["arm"])
                ends = [row["low"], row["value"], row["high"]]
                axes.plot(ends, [place] * 3, markevery=[1], **look)
            for ceiling in rows.ceiling.dropna()[:1]:
                axes.axvline(ceiling, color=GREY, linestyle="--")
            _name_rows(axes, arms)
        sheet.same_limits("xlim")
        return sheet

    def regions(self, table: pd.DataFrame) -> Sheet:
        names = list(table.name.unique())
        looks: dict[str, Any] = {
            "alone": {"color": COLOURS[0], "marker": "o"},
            "lost if hidden": {"color": COLOURS[5], "marker": "s"},
            "whole face": {"color": GREY, "linestyle": "--"},
        }
        sheet, panels = self.panels(table, "trait", ("R²", ""), looks, 0.36 * len(names), 0.9)
        for axes, rows in panels:
            axes.axvline(0, color=GREY, linewidth=0.8)
            axes.axvline(rows.whole_face.iloc[0], **looks["whole face"])
            for row in rows.to_dict("records"):
                alone = row["kind"] == "region_alone"
                place = names.index(row["name"]) + (-0.15 if alone else 0.15)
                ends, look = [row["low"], row["value"], row["high"]], list(looks)[not alone]
                axes.plot(ends, [place] * 3, markevery=[1], **looks[look])
            axes.set(ylim=(len(names) - 0.5, -0.5), yticks=range(len(names)), yticklabels=names)
        sheet.same_limits("xlim")
        return sheet

    def region_map(self, reaches: pd.DataFrame, landmarks: list[list[float]]) -> Sheet:
        from raytraits.data.faces.regions import REGIONS, region_map  # slow to import

        colours = to_rgba_array([*COLOURS[:4], GREY], 0.45)
        legend = {
            name: {"color": colour, "marker": "s", "linestyle": "", "markersize": 8}
            for name, colour in zip(REGIONS, colours, strict=True)
        }
        sheet = Sheet([""], 2.2, ("", ""), self.notice, legend, NARROW)
        (axes,) = sheet
        regions = region_map(tuple(map(tuple, reaches.drop(columns="degrees").to_numpy().T)), 400)
        axes.imshow(colours[regions], extent=(0, 1, 1, 0))
        axes.plot(*np.transpose(landmarks), ".", color="black", markersize=2)
        axes.set_axis_off()
        return sheet

    def by_fold(self, table: pd.DataFrame, column: str) -> Sheet:
        arms = list(table.arm.unique())
        dots: dict[Any, Any] = {arm: self._look(arm) | {"linestyle": ""} for arm in arms}
        sheet, panels = self.panels(table, "trait", ("fold", column), dots)
        for axes, rows in panels:
            for arm, own in rows.groupby("arm", sort=False):
                shift = 0.6 * ((arms.index(arm) + 0.5) / len(arms) - 0.5)
                axes.plot(own.fold.to_numpy() + shift, own[column].to_numpy(), **dots[arm])
            edges, across = np.arange(rows.fold.max()) + 0.5, axes.get_xaxis_transform()
            axes.vlines(edges, 0, 1, "#E4E4E4", linewidth=0.6, zorder=0, transform=across)
            axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
        sheet.same_limits("ylim")
        return sheet

    def binning(self, table: pd.DataFrame) -> Sheet:
        sheet, panels = self._lines(table, ("rating", "share within 0.5"))
        for axes, rows in panels:
            middles = (rows.low + rows.high) / 2
            for arm, own in rows.groupby("arm", sort=False):
                axes.plot(middles[own.index], own.accuracy, **self._look(arm))
            counts = dict(zip(middles, rows.faces, strict=True))
            for number, (middle, faces) in enumerate(counts.items()):
                if faces:  # in two rows, so that neighbours do not touch
                    level = 1.05 + 0.09 * (number % 2)
                    axes.text(middle, level, str(faces), ha="center", size=7, color=GREY)
            axes.set(xlim=SCALE, xticks=POINTS, ylim=(-0.03, 1.22), yticks=[0, 0.5, 1])
        return sheet

    def predicted_against_rated(self, table: pd.DataFrame) -> Sheet:
        labels, side = ("rated", "predicted"), WIDTH - LEFT - RIGHT
        sheet, panels = self.panels(table, "trait", labels, height=side)
        for axes, rows in panels:
            values = rows[["rating", "prediction"]].to_numpy()
            ends = np.array([values.min(), values.max()]) + np.ptp(values) * np.array([-0.05, 0.05])
            axes.plot(ends, ends, color=GREY, linestyle=":")
            dots: dict[str, Any] = {"markersize": 3.2, "alpha": 0.45, "markeredgewidth": 0}
            axes.plot(*values.T, "o", color=COLOURS[0], rasterized=len(rows) > 5000, **dots)
            axes.set(xlim=ends, ylim=ends)
            axes.ticklabel_format(axis="y", scilimits=(-2, 3))  # longer numbers have no room
        return sheet

    def learning_curve(self, table: pd.DataFrame) -> Sheet:
        sheet, panels = self._lines(table, ("people in training", "R²"))
        for axes, rows in panels:
            for arm, own in rows.sort_values("people").groupby("arm", sort=False):
                axes.plot(own.people, own.r2, **self._look(arm))
            axes.set_xlim(left=0)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        sheet.same_limits("ylim")
        return sheet

    def loss_curves(self, table: pd.DataFrame) -> Sheet:
        table = table.assign(title=table.arm + "\n" + table.fit)
        looks: dict[str, Any] = {
            "training": {"color": COLOURS[0], "linestyle": "--"},
            "validation": {"color": COLOURS[5], "linestyle": "-"},
        }
        legend = {part: looks[part] for part in table.part.unique()}
        sheet, panels = self.panels(table, "title", ("epoch", "loss"), legend, 1.5)
        for axes, rows in panels:
            for part, own in rows.groupby("part"):
                curves = _each_fold(own, "epoch", "loss")
                axes.plot(*curves, linewidth=0.9, marker=".", ms=2, **looks[str(part)])
            _limit_axis(axes, rows.loss)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        return sheet

    def search_history(self, table: pd.DataFrame) -> Sheet:
        looks: dict[str, dict[str, Any]] = {
            "complete": {"color": COLOURS[0], "marker": "o", "linestyle": "", "markersize": 3},
            "pruned": {"color": COLOURS[1], "marker": "x", "linestyle": "", "markersize": 4},
        }
        looks = {status: look for status, look in looks.items() if status in set(table.status)}
        best: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "drawstyle": "steps-post"}
        legend = looks | {"best so far": best}
        sheet, panels = self.panels(table, "arm", ("trial", "validation loss"), legend)
        for axes, rows in panels:
            axes.plot(*_each_fold(rows, "trial", "best_so_far"), **best)
            for status, look in looks.items():
                own = rows[rows.status == status]
                axes.plot(own.trial, own.inner_loss, **look)
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        sheet.same_limits("ylim")
        for axes in sheet:
            _limit_axis(axes, table.inner_loss)
        return sheet

    def weights(self, table: pd.DataFrame) -> Sheet:
        names = table.measure.unique()
        sheet, panels = self.panels(table, "trait", ("weight", ""), None, 0.14 * len(names), 1.6)
        for axes, rows in panels:
            axes.axvline(0, color=GREY, linewidth=0.8)
            axes.hlines(range(len(rows)), rows.low, rows.high, color=COLOURS[0])
            axes.plot(rows.weight, range(len(rows)), "o", color=COLOURS[0], markersize=3)
            axes.set(ylim=(len(names) - 0.5, -0.5), yticks=[])
            beside = axes.get_yaxis_transform()  # as text, since ticks are slow to make
            for place, name in enumerate(names):
                axes.text(-0.04, place, name, size=7.5, ha="right", va="center", transform=beside)
            axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        return sheet

    def bars(self, names: pd.Series, values: pd.Series, unit: str) -> Sheet:
        """Each name stands above its bar."""
        labels = [fill(name, LETTERS, max_lines=2) for name in names]
        row = LINE * (1.2 + max(label.count("\n") + 1 for label in labels))
        sheet = Sheet([""], row * len(names), (unit, ""), self.notice, left=NARROW)
        (axes,) = sheet
        axes.barh(range(len(names)), values, 0.1 / row, color=COLOURS[0])
        _name_rows(axes, labels)
        axes.set_xlim(0, 1.05 * values.max() or 1)
        return sheet

    def panels(
        self,
        table: pd.DataFrame,
        by: str,
        labels: tuple[str, str],
        legend: Looks | None = None,
        height: float = HEIGHT,
        left: float = LEFT,
    ) -> tuple[Sheet, Panels]:
        """Make a panel for each value of the column `by`, and give each its rows."""
        parts = {str(value): rows for value, rows in table.groupby(by, sort=False)}
        titles = [TITLES.get(value, value) if by == "trait" else value for value in parts]
        sheet = Sheet(titles, height, labels, self.notice, legend, left)
        return sheet, zip(sheet, parts.values(), strict=True)

    def _lines(self, table: pd.DataFrame, labels: tuple[str, str]) -> tuple[Sheet, Panels]:
        legend = {arm: self._look(arm) for arm in table.arm.unique()}
        return self.panels(table, "trait", labels, legend)

    def _look(self, arm: Any) -> dict[str, Any]:
        if arm == FLOOR:
            return {"color": GREY, "marker": "_", "linestyle": ":", "markersize": 7}
        if arm == SELECTED:
            return {"color": "black", "marker": "*", "markersize": 7}
        index = self.arms.index(arm)
        return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Write each name above its row, where it has the panel's whole width."""
    axes.set(ylim=(len(names) - 0.7, -0.7), yticks=[])
    axes.spines.left.set_visible(False)
    inside, paper = axes.get_yaxis_transform(), {"color": "white", "pad": 0, "alpha": 0.8}
    for place, name in enumerate(names):
        axes.text(0, place - 0.17, name, size=8, va="bottom", transform=inside, bbox=paper)


def _each_fold(rows: pd.DataFrame, x: str, y: str) -> np.ndarray:
    """Join the folds' curves into one line, with a gap after each fold."""
    points = rows[[x, y]].to_numpy(float)
    folds = rows[["repeat", "fold"]].fillna(0).to_numpy(int)
    return np.insert(points, np.flatnonzero(np.diff(folds, axis=0).any(1)) + 1, np.nan, axis=0).T


def _limit_axis(axes: Axes, losses: pd.Series) -> None:
    """Limit the axis, so that one very high loss does not flatten all the other curves."""
    if losses.max() > (top := 5 * losses.median()):
        axes.set_ylim(0, top)
