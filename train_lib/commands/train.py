"""`randms train`."""

import argparse
import logging
from pathlib import Path

from randms.train_lib import parallel
from randms.train_lib.commands.arguments import add_config, config_from, config_name
from randms.train_lib.config import Settings, files, resolve
from randms.train_lib.runs import manifest
from randms.train_lib.training.run import train_and_evaluate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--workdir", type=Path, help="the run's folder (default: in runs/, named by the settings)"
    )
    cluster = parser.add_argument_group("several hosts")
    cluster.add_argument(
        "--distributed", action="store_true", help="join the SLURM job or TPU pod that JAX detects"
    )
    cluster.add_argument("--coordinator", metavar="ADDRESS:PORT", help="host 0, on other clusters")
    cluster.add_argument("--hosts", type=int, help="how many hosts there are")
    cluster.add_argument("--host-id", type=int, help="which one this is, from 0")


def run(arguments: argparse.Namespace) -> None:
    cluster = (arguments.coordinator, arguments.hosts, arguments.host_id)
    if arguments.distributed or any(value is not None for value in cluster):
        parallel.join_cluster(*cluster)
    if not parallel.is_first_host():
        logging.getLogger("randms").setLevel(logging.ERROR)

    config = config_from(arguments)
    workdir = arguments.workdir or _default_workdir(config_name(arguments), resolve(config))
    result = train_and_evaluate(config, workdir)
    if parallel.is_first_host():
        print(
            f"Accuracy {result['accuracy']:.2%} (balanced {result['balanced_accuracy']:.2%}) on "
            f"{result['num_eval']} {result['scored_on']} images, after {result['steps']} steps on "
            f"{result['num_train']} images, in {result['seconds']:.0f} s. The run is in {workdir}."
        )


def _default_workdir(config: str, settings: Settings) -> Path:
    """The same for the same run, so that repeating a command goes on with it."""
    return Path("runs", f"{files.stem(config)}-{manifest.digest(settings)[:6]}")
