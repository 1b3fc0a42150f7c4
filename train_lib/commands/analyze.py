"""`randms analyze`."""

import argparse
import logging
from pathlib import Path

from randms.train_lib import outputs
from randms.train_lib.analyses import bias, convergence, diversity, gradcam, hog_svm, realism, tsne
from randms.train_lib.analyses.study import Study
from randms.train_lib.commands.arguments import USUAL, add_config, config_name
from randms.train_lib.commands.sweep_arguments import add_grid, grid_from
from randms.train_lib.config import files, resolve
from randms.train_lib.errors import UsageError
from randms.train_lib.reports import formats, plots
from randms.train_lib.reports.runs import is_run, read_runs
from randms.train_lib.sweeps import running
from randms.train_lib.sweeps.points import Point, Sweep

logger = logging.getLogger(__name__)

ANALYSES = {
    module.__name__.rpartition(".")[2]: module
    for module in (diversity, tsne, realism, convergence, gradcam, hog_svm, bias)
}
METHODS = ("basic", "mixup", "cutmix", "preset_randaugment", "randmsaugment")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = parser.add_subparsers(dest="name", metavar="NAME", required=True)
    for name, module in ANALYSES.items():
        own = names.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        add_config(own, otherwise=f"that of the run in the workdir, or else {USUAL}")
        own.add_argument(
            "--workdir", type=Path, default=Path("runs/analyses"), help="default: %(default)s"
        )
        own.add_argument(
            "--methods", metavar="A,B", help=f"default: the config's sweep, or {','.join(METHODS)}"
        )
        add_grid(own)
        module.add_arguments(own)


def run(arguments: argparse.Namespace) -> None:
    name, workdir = arguments.name, arguments.workdir
    study = _study(arguments)
    if not is_run(workdir):
        running.write_plan(workdir, [], append=True)  # Claims the folder.
    with plots.style():
        findings = ANALYSES[name].analyze(study, arguments)
        paths = [workdir / f"{name}{suffix}.png" for suffix in ("", "_maps")][
            : len(findings.figures)
        ]
        for path, figure in zip(paths, findings.figures, strict=True):
            outputs.write_whole(path, plots.png(figure))
    outputs.write_json(workdir / f"{name}.json", findings.values)
    print(formats.markdown(findings.rows), end="")
    logger.info("Wrote %s.", ", ".join(map(str, [workdir / f"{name}.json", *paths])))


def _study(arguments: argparse.Namespace) -> Study:
    workdir, grid = arguments.workdir, grid_from(arguments)
    if arguments.methods:
        if "augment.name" in grid:
            raise UsageError("--methods sets augment.name. Give one or the other.")
        grid["augment.name"] = arguments.methods.split(",")

    run = read_runs(workdir)[0] if is_run(workdir) else None
    folder = workdir / "analyses" if run else workdir
    if run and not arguments.config:
        if not grid:
            if not run.result:
                raise UsageError(
                    f"The run in {workdir} is unfinished. Run its train command again."
                )
            return Study([Point({}, run.settings)], folder, given=run)
        config, get_sweep = run.settings.model_dump(), None
    else:
        config = files.load_config(config_name(arguments))
        get_sweep = files.namespace(config_name(arguments)).get("get_sweep")

    def the_papers_methods() -> list[dict[str, str]]:
        names = (*METHODS, resolve(config).augment.name)
        return [{"augment.name": name, "data.score_on": "validation"} for name in names]

    return Study(Sweep(config, get_sweep or the_papers_methods, grid).points(folder)[0], folder)
