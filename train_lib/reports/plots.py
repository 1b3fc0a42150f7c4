"""The plots that reports and analyses share."""

import contextlib
import io
import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from randms.train_lib.reports.table import Summary, Table

DPI = 130

STYLE: Any = {
    "text.parse_math": False,  # A "$" in a name is a dollar sign.
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
}


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Figures are made and saved inside this."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=DPI)
    return buffer.getvalue()


def is_ours(content: bytes) -> bool:
    """Whether a PNG's header names Matplotlib, and the unusual density of `png`."""
    density = b"pHYs" + round(DPI / 0.0254).to_bytes(4)  # In pixels a metre.
    return b"Matplotlib" in content[:200] and density in content[:200]


def panels(count: int, *, across: int = 3, size: float = 3.6) -> tuple[Figure, list[Axes]]:
    across = min(across, count)
    down = -(-count // across)
    figure = Figure((size * across, 0.8 * size * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, i + 1) for i in range(count)]


def looks(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A colour and a dash for each name."""
    styles = itertools.product(["-", "--", ":", "-."], [f"C{i}" for i in range(10)])
    pairs = zip(names, itertools.cycle(styles), strict=False)
    return {name: {"color": color, "linestyle": dash} for name, (dash, color) in pairs}


def add_legend(figure: Figure, styles: Mapping[str, dict[str, Any]]) -> None:
    """Below the panels, which keep their size."""
    width, height = figure.get_size_inches()
    across = max(1, int(width / (0.7 + 0.07 * max(map(len, styles)))))
    figure.set_size_inches(width, height + 0.2 * -(-len(styles) // across))
    lines = [Line2D([], [], **look) for look in styles.values()]
    figure.legend(lines, [*styles], loc="outside lower center", ncols=across)


def bars(axes: Axes, values: Mapping[str, Summary], label: str, digits: int = 2) -> None:
    """One a name, from the top down, each with its spread and its number."""
    drawn = axes.barh(
        range(len(values)),
        [value.mean for value in values.values()],
        xerr=[value.spread or 0 for value in values.values()],
        tick_label=[*values],
        color="#7aa6d2",
    )
    axes.bar_label(drawn, fmt=f"%.{digits}f", padding=3)
    axes.set(xlabel=label, ylim=(len(values) - 0.4, -0.6))
    axes.margins(x=0.2)


def learning_curves(table: Table, metrics: Sequence[str]) -> Figure | None:
    """A panel for each column and each metric that it has: the mean and the range over seeds."""
    curves = {
        (column, metric): lines
        for column in table.columns
        for metric in metrics
        if (lines := {c.row: xy for c in table.column(column) if (xy := c.curve(metric))[0]})
    }
    if not curves:
        return None
    styles = looks(table.rows)
    figure, every = panels(len(curves), across=2, size=4.6)
    for axes, ((column, metric), lines) in zip(every, curves.items(), strict=True):
        for row, (steps, values) in lines.items():
            values = values * (1 if metric == "loss" else 100)
            axes.plot(steps, values.mean(0), marker="." if len(steps) < 3 else "", **styles[row])
            low, high = np.min(values, 0), np.max(values, 0)
            axes.fill_between(steps, low, high, color=styles[row]["color"], alpha=0.15, linewidth=0)
        name = "training loss" if metric == "loss" else f"{metric.replace('_', ' ')} (%)"
        axes.set(title=column, xlabel="step", ylabel=name)
        axes.grid()
    add_legend(figure, styles)
    return figure


def accuracy_by_row(table: Table) -> Figure | None:
    """For a table of one column: each run as a dot, and each row's mean as a stroke."""
    cells = [cell for cell in table.cells.values() if cell.complete]
    if len(table.columns) > 1 or len(cells) < 2:
        return None
    width = 4.5 + 0.065 * max(len(cell.row) for cell in cells)
    figure = Figure((width, 0.9 + 0.26 * len(cells)), layout="constrained")
    axes = figure.add_subplot()
    for y, cell in enumerate(cells):
        scores = cell.scores
        axes.plot(scores, [y] * len(scores), "o", color="#7aa6d2", markersize=5, alpha=0.8)
        axes.plot(np.mean(scores), y, "|", color="black", markersize=11)
    axes.set_yticks(range(len(cells)), [cell.row for cell in cells])
    axes.set(title=table.columns[0], ylim=(len(cells) - 0.4, -0.6))
    axes.set_xlabel(f"{table.measure} (%): a dot for each run, and their mean")
    axes.grid()
    return figure


def accuracy_by_size(table: Table) -> Figure | None:
    """A panel for each data set and scored split that has several sizes."""
    series: dict[str, dict[str, dict[float, Summary]]] = {}
    for cell in table.cells.values():
        if cell.accuracy:
            run = cell.complete[0]
            title = f"{run.settings.data['source'][-50:]}, {run.result['scored_on']}"
            size = run.result["num_train"] / len(run.result["class_names"])
            series.setdefault(title, {}).setdefault(cell.row, {})[size] = cell.accuracy
    sizes = {title: sorted(set().union(*rows.values())) for title, rows in series.items()}
    if not (titles := [title for title in series if len(sizes[title]) > 1]):
        return None
    styles = looks(table.rows)
    figure, every = panels(len(titles), across=2, size=5.5)
    for axes, title in zip(every, titles, strict=True):
        for row, points in series[title].items():
            x = sorted(points)
            mean, spread = [points[n].mean for n in x], [points[n].spread or 0 for n in x]
            axes.errorbar(x, mean, spread, marker="o", markersize=3, capsize=2, **styles[row])
        axes.set(title=title, xscale="log", xlabel="images a class", ylabel=f"{table.measure} (%)")
        axes.set_xticks(sizes[title], [f"{size:.0f}" for size in sizes[title]])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid()
    add_legend(figure, styles)
    return figure
