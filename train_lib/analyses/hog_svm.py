"""Hand-made features and an SVM, beside the networks trained so far (RandMSAugment's Figure 3b)."""

import argparse
import logging

import numpy as np

from randms import measures
from randms.train_lib.analyses import summaries
from randms.train_lib.analyses.study import Findings, Study, watched_split
from randms.train_lib.errors import UsageError
from randms.train_lib.reports.table import Summary

logger = logging.getLogger(__name__)


def analyze(study: Study, arguments: argparse.Namespace) -> Findings:
    table, found = study.runs(), {}
    for column in table.columns:
        cells = table.column(column)
        subsets = {repr(run.settings.data): run.settings for cell in cells for run in cell.runs}
        scores = []
        for _, dataset in map(study.resolved, subsets.values()):
            train, split = (
                dataset.train,
                dataset.splits.get(dataset.scored_on) or watched_split(dataset),
            )
            try:
                predicted = measures.hog_svm(train.images(), train.labels, split.images())
            except ValueError as error:
                raise UsageError(f"{error}.") from error
            votes = np.eye(len(dataset.class_names))[predicted]
            scores.append(
                100
                * dataset.scored(dataset.scored_on, votes).summary()[
                    dataset.headline(dataset.scored_on)
                ]
            )
        networks = {cell.row: cell.accuracy for cell in cells if cell.accuracy}
        found[column] = {"hog_svm": Summary.of(scores), **networks}
    if not all(cell.accuracy for cell in table.cells.values()):
        logger.info("Networks appear beside it once `analyze convergence` has trained them here.")
    return summaries.findings(found, f"{table.measure} (%)")
