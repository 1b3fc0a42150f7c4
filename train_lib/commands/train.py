"""`randms train`."""

import argparse
import glob
import logging
from pathlib import Path
from typing import Any

from randms.configs.choices import FAMILIES
from randms.train_lib import parallel
from randms.train_lib.commands.arguments import config_name, request_from
from randms.train_lib.config import Request, files, history
from randms.train_lib.fitting.in_folder import train
from randms.train_lib.runs import matching
from randms.train_lib.runs.folder import Run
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
    result = train(request, workdir)
    if parallel.is_first_host():
        print(f"{_outcome(result, Run(workdir).headline)} The run is in {workdir}.")


def _outcome(result: dict[str, Any], headline: str) -> str:
    plain, balanced = (f"{result[name]:.2%}" for name in ("accuracy", "balanced_accuracy"))
    figures = {
        "accuracy": f"Accuracy {plain} (balanced {balanced})",
        "balanced_accuracy": f"Balanced accuracy {balanced} (unbalanced {plain})",
    }
    left_out = result.get("num_left_out", 0)
    counted = result["num_eval"] - left_out
    split = result["scored_on"].replace("folds", "out-of-fold")
    text = f"{figures[headline]} on {counted} {split} images"
    if (groups := result.get("num_groups", counted)) < counted:
        text += f" in {groups} groups"
    work = f"{result['steps']} steps" if result["steps"] else "fitting a head"
    text += f", after {work} on {result['num_train']} images, in {result['seconds']:.0f} s."
    if result["scored_on"] == "folds":
        text += " The model had more images than its folds, and is likely better."
    if left_out:
        text += (
            f" {left_out} more do not count, as copies of training images or of their data.group."
        )
    return text


def _default_workdir(config: str, settings: Request) -> Path:
    """The same for the same run, so that repeating a command goes on with it."""
    named = Path("runs", f"{files.stem(config)}-{history.digest(settings)[:6]}")
    others = named.parent.glob(f"{glob.escape(files.stem(config))}-*")
    found = not Run(named).is_started and matching.finder(matching.stored_runs(others))(settings)
    return found or named
