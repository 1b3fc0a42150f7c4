"""`randms review`."""

import argparse

from randms.train_lib.labelling import Finding, review
from randms.train_lib.reports.report import write_report
from randms.train_lib.spreadsheet import print_csv


def run(arguments: argparse.Namespace) -> None:
    findings = review(arguments.workdir)
    write_report(arguments.workdir, images=not arguments.no_images)
    print_csv(Finding._fields, findings)
