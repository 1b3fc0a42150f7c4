"""`randms suggest`."""

import argparse

from randms.train_lib.labelling import Suggestion, suggest
from randms.train_lib.spreadsheet import print_csv


def run(arguments: argparse.Namespace) -> None:
    print_csv(Suggestion._fields, suggest(arguments.workdir, arguments.paths, arguments.count))
