"""`randms predict`."""

import argparse
import sys

import numpy as np
from tqdm import tqdm

from randms.train_lib.data import pictures_in
from randms.train_lib.errors import UsageError
from randms.train_lib.inference import Prediction, Predictor
from randms.train_lib.spreadsheet import print_csv


def run(arguments: argparse.Namespace) -> None:
    if arguments.top < 1:
        raise UsageError(f"--top must be 1 or more, not {arguments.top}.")
    files = pictures_in(arguments.paths)
    predictor = Predictor(arguments.workdir, details=arguments.details)
    names, top = predictor.class_names, min(arguments.top, len(predictor.class_names))

    def row(prediction: Prediction) -> list[object]:
        p = prediction.probabilities
        order = np.argsort(-p, kind="stable")
        cells = [prediction.picture, *(x for i in order[:top] for x in (names[i], float(p[i])))]
        details = [float(p[order[0]] - p[order[1]]), "yes" if prediction.familiar else "no"]
        return [*cells, *details] if arguments.details else cells

    others = [f"{name}_{rank}" for rank in range(2, top + 1) for name in ("label", "probability")]
    header = ["path", "label", "probability", *others]
    header += ["margin", "familiar"] if arguments.details else []
    # A bar would tear the rows if both went to one terminal.
    hidden = sys.stdout.isatty() or None
    print_csv(
        header, map(row, tqdm(predictor.each(files), total=len(files), leave=False, disable=hidden))
    )
