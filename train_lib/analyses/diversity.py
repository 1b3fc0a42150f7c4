"""The variance of a method's samples about one image (RandMSAugment's Tables 2 and 10)."""

import argparse
import logging

from randms import measures
from randms.train_lib.analyses.options import check_fits
from randms.train_lib.analyses.study import Findings, Study
from randms.train_lib.reports import plots
from randms.train_lib.reports.table import Summary

logger = logging.getLogger(__name__)


def analyze(study: Study, arguments: argparse.Namespace) -> Findings:
    images, preprocessing = study.dataset.train.images(), study.dataset.preprocessing
    check_fits(arguments.draws, preprocessing.shape)
    sizes = {k: getattr(arguments, k) for k in ("draws", "components", "clouds", "anchors")}
    found = {}
    for name, augment in study.augmentations.items():
        found[name] = measures.diversity(study.key, augment, images, std=preprocessing.std, **sizes)
        logger.info("%s: %.0f ± %.0f", name, *found[name])

    figure, (axes,) = plots.panels(1, size=5)
    summaries = {name: Summary(*estimate, 1) for name, estimate in found.items()}
    plots.bars(axes, summaries, "diversity, with its standard error", digits=0)
    rows = [[name, f"{value:.1f}", f"{error:.1f}"] for name, (value, error) in found.items()]
    values = {name: estimate._asdict() for name, estimate in found.items()}
    return Findings(values, [["Method", "Diversity", "Standard error"], *rows], [figure])
