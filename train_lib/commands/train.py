"""`randms train`."""

import argparse
import contextlib
import glob
import logging
from pathlib import Path
from typing import Any

import jax

from randms.configs.choices import FAMILIES
from randms.train_lib import data, parallel
from randms.train_lib.commands.arguments import config_name, settings_from
from randms.train_lib.config import Settings, files, history
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.familiar import known_to
from randms.train_lib.runs import matching
from randms.train_lib.runs.folder import Run
from randms.train_lib.training import cluster
from randms.train_lib.training.run import train_and_evaluate

logger = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    hosts = (arguments.coordinator, arguments.hosts, arguments.host_id)
    if arguments.distributed or any(value is not None for value in hosts):
        cluster.join(*hosts)
    if not parallel.is_first_host():
        logging.getLogger("randms").setLevel(logging.ERROR)

    settings = settings_from(arguments, arguments.workdir and Run(arguments.workdir))
    workdir = arguments.workdir or _default_workdir(config_name(arguments), settings)
    if (
        config_name(arguments) == "own_data"
        and not arguments.config
        and settings.model.name not in FAMILIES
    ):
        logger.info(
            "This trains from scratch. With few photos, --config=finetune is likely far better."
        )
    result = train_and_evaluate(settings.model_dump(), workdir)
    if jax.process_count() == 1 and not data.is_named(settings.data["source"]):
        with contextlib.suppress(UsageError):  # A finished run's images may have moved.
            known_to(Run(workdir))  # Now, while they are at hand.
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
    groups = result.get("num_groups", counted)
    return (
        f"{figures[headline]} on {counted} {split} images"
        + f" in {groups} groups" * (groups < counted)
        + f", after {result['steps']} steps on {result['num_train']} images, in "
        f"{result['seconds']:.0f} s."
        + " The model had more images than its folds, and is likely better."
        * (split == "out-of-fold")
        + f" {left_out} more do not count, since training had them or their like." * (left_out > 0)
    )


def _default_workdir(config: str, settings: Settings) -> Path:
    """The same for the same run, so that repeating a command goes on with it."""
    named = Path("runs", f"{files.stem(config)}-{history.digest(settings)[:6]}")
    others = named.parent.glob(f"{glob.escape(files.stem(config))}-*")
    found = not Run(named).is_started and matching.finder(matching.stored_runs(others))(settings)
    return found or named
