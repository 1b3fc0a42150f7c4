"""`report.html`: one file, with no script, that asks for nothing else."""

import base64
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

import randms
from randms.train_lib import outputs
from randms.train_lib.errors import RandmsError
from randms.train_lib.reports import galleries, labels, owner
from randms.train_lib.reports.table import Table
from randms.train_lib.runs.folder import Run
from randms.train_lib.sweeps import ranking

logger = logging.getLogger(__name__)


def render(
    folder: Path, runs: Sequence[Run], table: Table, *, images: bool, thorough: bool = True
) -> str:
    """Unless `thorough`, it leaves out what would run a network: heatmaps, and a sample batch."""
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
    if only:
        template, values = "run.html", owner.findings(only, images=images, heatmaps=thorough)
    else:
        template, values = "sweep.html", {"table": table, "comparison": _comparison(folder, runs)}
    return environment.get_template(template).render(
        **values,
        title=folder.resolve().name,
        version=randms.__version__,
        runs=runs,
        thorough=thorough,
        plots=_plots(table) if not only or only.result["steps"] else {},
        pictures=_pictures(runs, only, thorough) if images else {},
        settings=_settings(runs),
    )


def _plots(table: Table) -> dict[str, bytes]:
    from randms.train_lib.reports import plots  # Slow to import.

    scores = [
        f"{split}_{x}"
        for x in ("accuracy", "balanced_accuracy")
        if x in table.measures
        for split in ("validation", "test")
    ]
    with plots.style():
        figures = {
            "Each run": plots.accuracy_by_row(table),
            "Accuracy against images a class": plots.accuracy_by_size(table),
            "Learning curves": plots.learning_curves(table, ["loss", *scores]),
        }
        return {title: plots.png(figure) for title, figure in figures.items() if figure}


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


def _pictures(runs: Sequence[Run], only: Run | None, thorough: bool) -> dict[str, Any]:
    """The numbers need no data, so a report goes on without these if the data is gone."""
    shown = galleries.one_a_method(runs)
    names = labels.row_labels(runs)
    pictures: dict[str, Any] = {"samples": {}}
    for run in shown:
        try:
            if only:
                pictures["doubts"] = galleries.doubts(only)
            if thorough and run.result.get("steps", 1):
                pictures["samples"][names[run]] = galleries.samples(run)
        except RandmsError as error:
            logger.warning("The report leaves out the images of %s: %s", names[run], error)
            pictures["problem"] = str(error)
    return pictures
