"""`report.html`: one file, with no script, that asks for nothing else."""

import base64
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

import randms
from randms.train_lib import outputs
from randms.train_lib.errors import RandmsError
from randms.train_lib.reports import confusion, galleries, labels, plots
from randms.train_lib.reports.table import Table
from randms.train_lib.runs.folder import Run
from randms.train_lib.sweeps import ranking

logger = logging.getLogger(__name__)

MOST_CLASSES_NAMED = 25  # Past this, the confusion matrix is a picture.


def render(folder: Path, runs: Sequence[Run], table: Table, *, images: bool) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["uri"] = lambda png: (
        f"data:image/png;base64,{base64.b64encode(png).decode()}"
    )
    only = runs[0] if len(runs) == 1 and runs[0].result else None
    with plots.style():
        figures = {
            "Each run": plots.accuracy_by_row(table),
            "Accuracy against images a class": plots.accuracy_by_size(table),
            "Learning curves": plots.learning_curves(
                table,
                [
                    "loss",
                    *(
                        f"{split}_{measure}"
                        for measure in table.measures
                        for split in ("validation", "test")
                    ),
                ],
            ),
        }
        return environment.get_template("page.html").render(
            title=folder.resolve().name,
            version=randms.__version__,
            runs=runs,
            only=only,
            table=table,
            comparison=_comparison(folder, runs),
            plots={title: plots.png(figure) for title, figure in figures.items() if figure},
            confusion=only and _confusion(only),
            pictures=_pictures(runs, only) if images else {},
            settings=_settings(runs),
        )


def _settings(runs: Sequence[Run]) -> dict[str, list[str]]:
    """Each field's distinct values."""
    values: dict[str, dict[str, None]] = {}
    for run in runs:
        steps = (
            {"train.steps": run.settings.train.steps} if run.is_started else {}
        )  # Of epochs too.
        for field, value in (run.fields | steps).items():
            values.setdefault(field, {})[str(value)] = None
    return {field: [*distinct] for field, distinct in values.items()}


def _comparison(folder: Path, runs: Sequence[Run]) -> dict[str, Any] | None:
    """What `compare` found, unless the folder has since been given another sweep."""
    paths = sorted(folder.glob("compare*.json"), key=lambda path: path.stat().st_mtime)
    if not (ours := [path for path in paths if ranking.is_ours(path.read_bytes())]):
        return None
    found = outputs.read_json(ours[-1])
    if found["runs"] != [run.folder.name for run in runs[: len(found["runs"])]]:
        return None
    return {**found, "rows": ranking.rows(found["ranking"])}


def _confusion(run: Run) -> dict[str, Any]:
    counts, picture = run.scored().confusion_matrix(), None
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    if len(counts) > MOST_CLASSES_NAMED:
        axes = (figure := Figure((6.5, 5.5), layout="constrained")).add_subplot()
        figure.colorbar(axes.imshow(shares, cmap="Blues"), label="share of the true class")
        axes.set(xlabel="predicted class number", ylabel="true class number")
        picture = plots.png(figure)
    return {
        "names": run.result["class_names"],
        "counts": counts,
        "shares": shares,
        "picture": picture,
        "commonest": confusion.commonest(counts, 10),
    }


def _pictures(runs: Sequence[Run], only: Run | None) -> dict[str, Any]:
    """The numbers need no data, so a report goes on without these if the data is gone."""
    shown = galleries.one_a_method(runs)
    names = labels.row_labels(runs)
    pictures: dict[str, Any] = {"samples": {}}
    for run in shown:
        try:
            if only:
                pictures["doubts"] = galleries.doubts(only)
                pictures["mistakes"] = galleries.mistakes(only)
            pictures["samples"][names[run]] = galleries.samples(run)
        except RandmsError as error:
            logger.warning("The report leaves out the images of %s: %s", names[run], error)
            pictures["problem"] = str(error)
    return pictures
