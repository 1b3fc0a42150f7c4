"""`randms predict`."""

import argparse
import logging
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from randms.train_lib import outputs
from randms.train_lib.data import pictures_in
from randms.train_lib.data.readers.files import some
from randms.train_lib.errors import UsageError
from randms.train_lib.inference import Prediction, Predictor
from randms.train_lib.runs.folder import Run
from randms.train_lib.spreadsheet import print_csv

logger = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    if arguments.top < 1:
        raise UsageError(f"--top must be 1 or more, not {arguments.top}.")
    files, predictor = pictures_in(arguments.paths), _predictor(arguments)
    names, top = predictor.class_names, min(arguments.top, len(predictor.class_names))
    unfamiliar = []

    def row(prediction: Prediction) -> list[object]:
        p = prediction.probabilities
        order = np.argsort(-p, kind="stable")
        others = [i for i in order if names[i] != prediction.label][: top - 1]
        cells = [*prediction[:3], *(x for i in others for x in (names[i], float(p[i])))]
        margin = [float(p[order[0]] - p[order[1]])] if arguments.details else []
        return [*cells, *margin, {True: "yes", False: "no", None: ""}[prediction.familiar]]

    def rows() -> Iterator[list[object]]:
        hidden = sys.stdout.isatty() or None  # A bar would tear the rows on the same terminal.
        for prediction in tqdm(
            predictor.each(files), total=len(files), leave=False, disable=hidden
        ):
            file = Path(str(prediction.picture))
            if folder := arguments.sort_into:
                place = folder / outputs.as_file_name(prediction.label) / file.name
                outputs.write_new(place, file.read_bytes())
            if folder := arguments.heatmaps:
                name = f"{file.stem[:100]}.{outputs.as_file_name(prediction.label)}.png"
                outputs.write_new(folder / name, predictor.heatmap(prediction))
            if prediction.familiar is False:
                unfamiliar.append(file)
            yield row(prediction)

    others = [f"{name}_{rank}" for rank in range(2, top + 1) for name in ("label", "probability")]
    details = ["margin"] if arguments.details else []
    print_csv(["path", "label", "probability", *others, *details, "familiar"], rows())
    if unfamiliar:
        logger.warning(
            f"{len(unfamiliar)} of {len(files)} images are unlike the training ones, so their "
            f"labels may mean little: {some(unfamiliar)}. The column `familiar` marks them."
        )


def _predictor(arguments: argparse.Namespace) -> Predictor:
    promise = {"catch": arguments.catch, "max_error": arguments.max_error}
    if arguments.classes:
        from randms.train_lib.fitting.frozen import ZeroShotPredictor  # Slow to import.

        if any(value is not None for value in promise.values()):
            raise UsageError("A threshold needs labelled images, and so a --workdir.")
        return ZeroShotPredictor(arguments.classes)
    predictor = Predictor(arguments.workdir, **promise)
    if any(promise.values()) and (scored := Run(arguments.workdir).calibration()):
        logger.info(predictor.decision.describe(scored, predictor.class_names))
    return predictor
