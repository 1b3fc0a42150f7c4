"""`randms analyze`."""

import argparse
import importlib
import logging

from randms.train_lib import analyses, outputs
from randms.train_lib.analyses.study import Study
from randms.train_lib.commands.arguments import config_name, grid_from
from randms.train_lib.commands.usage import ANALYSED
from randms.train_lib.config import files
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.reports import formats, plots
from randms.train_lib.runs.folder import Run
from randms.train_lib.sweeps import running
from randms.train_lib.sweeps.points import Point, Sweep

logger = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    name, workdir = arguments.name, arguments.workdir
    analysis, study = importlib.import_module(f"{analyses.__name__}.{name}"), _study(arguments)
    if not Run(workdir).is_started:
        running.write_plan(workdir, [], append=True)  # Claims the folder.
    with plots.style():
        findings = analysis.analyze(study, arguments)
        pictures = [*map(plots.png, findings.figures)]
    values = outputs.json_bytes(findings.values)
    paths = [outputs.write_beside_theirs(workdir / f"{name}.json", values)]
    for suffix, png in zip(("", "_maps"), pictures, strict=False):
        paths.append(
            outputs.write_beside_theirs(workdir / f"{name}{suffix}.png", png, plots.is_ours)
        )
    print(formats.markdown(findings.rows), end="")
    logger.info("Wrote %s.", ", ".join(map(str, paths)))


def _study(arguments: argparse.Namespace) -> Study:
    workdir, grid = arguments.workdir, grid_from(arguments)
    if arguments.methods:
        if "augment.name" in grid:
            raise UsageError("--methods sets augment.name. Give one or the other.")
        grid["augment.name"] = arguments.methods.split(",")

    run = Run(workdir.resolve()) if Run(workdir).is_started else None
    folder = workdir / "analyses" if run else workdir
    if run and not arguments.config:
        settings = run.asked()
        if not grid:
            run.check_complete()
            return Study([Point({}, settings, run.folder.name)], folder, given=run)
        config, get_sweep = settings.model_dump(), None
    else:
        config, get_sweep, _ = files.read(config_name(arguments))

    def the_papers_methods() -> list[dict[str, str]]:
        names, shared = [*ANALYSED], {"data.score_on": "validation"}
        if run or arguments.config:
            names.append(ask(config).augment.name)
        else:
            shared["objective.name"] = "plain"
        return [{"augment.name": name, **shared} for name in names]

    return Study(Sweep(config, get_sweep or the_papers_methods, grid).points(folder)[0], folder)
