"""`randms report`."""

import argparse
from pathlib import Path

from randms.train_lib.commands.sweep_arguments import add_no_images
from randms.train_lib.reports.report import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a run, a sweep, or a folder of runs")
    parser.add_argument(
        "--baseline", metavar="NAME", help="the row that gains are over, with intervals"
    )
    add_no_images(parser)


def run(arguments: argparse.Namespace) -> None:
    print(
        write_report(arguments.folder, images=not arguments.no_images, baseline=arguments.baseline)
    )
