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
from randms.train_lib.runs.folder import Run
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
    if not Run(workdir).is_started:
        running.write_plan(workdir, [], append=True)  # Claims the folder.
    with plots.style():
        findings = ANALYSES[name].analyze(study, arguments)
        pictures = [*map(plots.png, findings.figures)]
    # One that an earlier release wrote is known by the picture beside it.
    picture = workdir / f"{name}.png"
    was_ours = outputs.is_unlisted(picture) and plots.is_ours(picture.read_bytes())
    values = outputs.json_bytes(findings.values)
    paths = [outputs.write_beside_theirs(workdir / f"{name}.json", values, lambda _: was_ours)]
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
        names = (*METHODS, resolve(config).augment.name)
        return [{"augment.name": name, "data.score_on": "validation"} for name in names]

    return Study(Sweep(config, get_sweep or the_papers_methods, grid).points(folder)[0], folder)
