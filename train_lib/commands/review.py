"""`randms review`."""

import argparse
from pathlib import Path

from randms.train_lib.commands.sweep_arguments import add_no_images
from randms.train_lib.labelling import Finding, review
from randms.train_lib.reports.report import write_report
from randms.train_lib.spreadsheet import print_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run's folder")
    add_no_images(parser)


def run(arguments: argparse.Namespace) -> None:
    findings = review(arguments.workdir)
    write_report(arguments.workdir, images=not arguments.no_images)
    print_csv(Finding._fields, findings)
