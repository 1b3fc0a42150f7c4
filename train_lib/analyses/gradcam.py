"""How much right answers rest on low and high features (RandMSAugment's Figures 5c-d and 8a-b)."""

import argparse
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from matplotlib.figure import Figure

from randms import measures
from randms.core.pixels import to_float
from randms.train_lib.analyses.study import Findings, Study, watched_split
from randms.train_lib.classifier import Classifier
from randms.train_lib.data import Split
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.model import load_model
from randms.train_lib.reports import plots
from randms.train_lib.reports.table import Summary, Table
from randms.train_lib.runs.folder import Run

BATCH = 64
MAPS = 4  # The feature maps shown for each level.
PICTURES = 8


class Explained(NamedTuple):
    weights: np.ndarray  # (2, MAPS): the largest mean |weight|s of the lowest and highest level.
    heat: np.ndarray  # At the highest level, for the images that are shown.


def analyze(study: Study, arguments: argparse.Namespace) -> Findings:
    for settings in {point.settings.model.name: point.settings for point in study.points}.values():
        if not study.programs.classifier(*study.resolved(settings)).takes("tap"):
            raise UsageError(
                f"gradcam needs a network whose __call__ takes a `tap`: {settings.model.name}."
            )
    table, rows = study.trained(), [["Method", "Data", "Lowest ×1000", "Highest ×1000"]]
    values: dict[str, Any] = {row: {} for row in table.rows}
    heat = {}
    for cell in (cell for column in table.columns for cell in table.column(column)):
        seeds = [_explain(run, watched_split(run.dataset())) for run in cell.runs]
        low, high = np.stack([seed.weights for seed in seeds], 1).astype(float)
        values[cell.row][cell.column] = {
            "lowest": low.mean(0).tolist(),
            "highest": high.mean(0).tolist(),
            "seeds": len(seeds),
        }
        rows.append(
            [cell.row, cell.column, *(str(Summary.of(1000 * x.mean(1))) for x in (low, high))]
        )
        if cell.column == table.columns[-1]:
            heat[cell.row] = seeds[0].heat
    dataset = table.column(table.columns[-1])[0].runs[0].dataset()
    maps = _heat_maps(watched_split(dataset), dataset.class_names, heat)
    return Findings(values, rows, [_weight_bars(table, values), maps])


def _explain(run: Run, split: Split) -> Explained:
    """As in the paper, the weights are averaged over the images that the network gets right."""
    model = load_model(run.folder)
    weights, explain = jax.device_put(model.backbone.weights), jax.jit(_explainer(model.classifier))

    def batch(rows: np.ndarray) -> Any:
        padded = np.resize(rows, BATCH)
        outputs = explain(weights, split.images(padded), split.labels[padded])
        return [np.asarray(output)[: len(rows)] for output in outputs]

    batches = np.split(np.arange(len(split)), range(BATCH, len(split), BATCH))
    right, *levels = map(np.concatenate, zip(*(batch(rows)[:3] for rows in batches), strict=True))
    means = (np.abs(level[right]).sum(0) / max(right.sum(), 1) for level in levels)
    largest = [np.sort(np.pad(mean, (0, MAPS)))[::-1][:MAPS] for mean in means]
    return Explained(np.stack(largest), batch(_shown(split))[3])


def _explainer(classifier: Classifier) -> Any:
    def explain(weights: Any, images: jax.Array, classes: jax.Array) -> Any:
        cam = measures.gradcam(
            lambda x, tap: classifier.apply(weights, x, tap=tap)[0], to_float(images), classes
        )
        if not (sites := [*cam.heat]):
            raise UsageError("gradcam needs a network that calls `tap` on its feature maps.")
        low, high = sites[0], sites[-1]
        return cam.logits.argmax(1) == classes, cam.weights[low], cam.weights[high], cam.heat[high]

    return explain


def _shown(split: Split) -> np.ndarray:
    """Positions spread over the classes."""
    places = np.unique(np.linspace(0, len(split) - 1, PICTURES).astype(int))
    return np.argsort(split.labels, kind="stable")[places]


def _weight_bars(table: Table, values: Mapping[str, Any]) -> Figure:
    figure, every = plots.panels(len(table.columns), across=2, size=5)
    for axes, column in zip(every, table.columns, strict=True):
        names = [cell.row for cell in table.column(column)]
        for level, first, color in (("lowest", -MAPS, "0.7"), ("highest", 0, "0.1")):
            places = np.add.outer(np.arange(len(names)), (first + 0.5 + np.arange(MAPS)) / 10)
            widths = np.ravel([values[name][column][level] for name in names])
            axes.barh(places.ravel(), widths, 0.085, color=color, label=f"{level} feature maps")
        axes.set_yticks(range(len(names)), names)
        axes.set(title=column, xlabel="mean |weight|", ylim=(len(names) - 0.5, -0.5))
    figure.legend(*every[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _heat_maps(split: Split, names: tuple[str, ...], heat: Mapping[str, np.ndarray]) -> Figure:
    """A row of plain images, and under it a row for each method."""
    shown = _shown(split)
    images, (height, width) = split.images(shown), split.pixels.shape[1:3]
    figure = Figure((1.6 + len(shown), 0.2 + len(heat) + 1), layout="constrained")
    grid = figure.subplots(len(heat) + 1, len(shown), squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        axes.imshow(images[column], cmap="gray", vmin=0, vmax=255)
        axes.set(xticks=[], yticks=[], frame_on=False)
        if row == 0:
            axes.set_title(names[split.labels[shown[column]]][:14])
        else:
            extent, values = (
                (-0.5, width - 0.5, height - 0.5, -0.5),
                [*heat.values()][row - 1][column],
            )
            axes.imshow(
                values, "inferno", alpha=0.6, interpolation="bicubic", extent=extent, vmin=0
            )
    for axes, name in zip(grid[1:, 0], heat, strict=True):
        axes.set_ylabel(name.replace(", ", "\n"), rotation=0, ha="right", va="center")
    return figure
