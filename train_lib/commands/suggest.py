"""`randms suggest`."""

import argparse
import logging

from randms.train_lib import outputs
from randms.train_lib.labelling.suggesting import Suggestion, contact_sheet, suggest
from randms.train_lib.spreadsheet import print_csv

logger = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    chosen = suggest(arguments.workdir, arguments.paths, arguments.count)
    print_csv(Suggestion._fields, (["" if x is None else x for x in row] for row in chosen))
    if arguments.workdir and not arguments.no_images:
        sheet = arguments.workdir / "suggestions.png"
        sheet = outputs.write_beside_theirs(sheet, contact_sheet(chosen), lambda _: False)
        logger.info("They are drawn in %s.", sheet)
