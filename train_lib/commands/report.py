"""`randms report`."""

import argparse

from randms.train_lib.reports.report import write_report


def run(arguments: argparse.Namespace) -> None:
    print(
        write_report(arguments.folder, images=not arguments.no_images, baseline=arguments.baseline)
    )
