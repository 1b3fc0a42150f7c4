"""`randms report`."""

import argparse

from randms.train_lib.reports.report import write_report


def run(arguments: argparse.Namespace) -> None:
    folder = arguments.folder or arguments.workdir
    names = {row: name for row, _, name in (text.rpartition(":") for text in arguments.name)}
    table = {"baseline": arguments.baseline, "measure": arguments.measure, "names": names}
    print(write_report(folder, images=not arguments.no_images, **table))
