"""`randms train`."""

import argparse
import contextlib
import glob
import logging
from pathlib import Path

from randms.configs.choices import FAMILIES
from randms.train_lib import parallel
from randms.train_lib.commands.arguments import config_name, request_from
from randms.train_lib.config import Request, files, history
from randms.train_lib.fitting.in_folder import train
from randms.train_lib.reports.report import write_page
from randms.train_lib.runs import matching
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.verdict import verdict
from randms.train_lib.training import cluster

logger = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    hosts = (arguments.coordinator, arguments.hosts, arguments.host_id)
    if arguments.distributed or any(value is not None for value in hosts):
        cluster.join(*hosts)
    if not parallel.is_first_host():
        logging.getLogger("randms").setLevel(logging.ERROR)

    request = request_from(arguments, arguments.workdir and Run(arguments.workdir))
    workdir = arguments.workdir or _default_workdir(config_name(arguments), request)
    is_default = not arguments.config and config_name(arguments) == "own_data"
    if is_default and request.model.name not in FAMILIES:
        logger.info(
            "This trains from scratch. With few photos, --config=finetune is likely far better."
        )
    page = workdir / "report.html"
    has_page = Run(workdir).is_complete and page.exists()
    result = train(request, workdir)
    if parallel.is_first_host():
        work = f"{result['steps']} steps" if result["steps"] else "Fitting a head"
        print(*verdict(Run(workdir)))
        print(f"{work} on {result['num_train']} images took {result['seconds']:.0f} s.", end=" ")
        print(f"The run is in {workdir}.")
        with contextlib.suppress(PermissionError):  # A finished run that is read-only.
            page = page if has_page else write_page(workdir, images=not arguments.no_images)
            print(f"Its report is {page}.")


def _default_workdir(config: str, settings: Request) -> Path:
    """The same for the same run, so that repeating a command goes on with it."""
    named = Path("runs", f"{files.stem(config)}-{history.digest(settings)[:6]}")
    others = named.parent.glob(f"{glob.escape(files.stem(config))}-*")
    found = not Run(named).is_started and matching.finder(matching.stored_runs(others))(settings)
    return found or named
