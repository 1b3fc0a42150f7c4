"""How far a method moves labels: WeMix's δ_y, and so a guide to MixLoss's δ."""

import argparse

import numpy as np

from randms import measures
from randms.train_lib.analyses.study import Findings, Study
from randms.train_lib.reports import plots

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.99)


def analyze(study: Study, arguments: argparse.Namespace) -> Findings:
    train = study.dataset.train
    train = train.take(np.random.RandomState(0).permutation(len(train))[: arguments.draws])
    images, labels = train.images(), study.one_hot(train)
    figure, (axes,) = plots.panels(1, size=5.5)
    styles, values, rows = plots.looks([*study.augmentations]), {}, []
    for name, augment in study.augmentations.items():
        draws = arguments.draws // len(train)
        moved = measures.bias(study.key, augment, images, labels, draws=draws).astype(float).ravel()
        quantiles = dict(zip(QUANTILES, np.quantile(moved, QUANTILES).tolist(), strict=True))
        values[name] = {"max": moved.max(), "mean": moved.mean(), "quantiles": quantiles}
        shown = moved.max(), moved.mean(), quantiles[0.1], quantiles[0.5], quantiles[0.9]
        rows.append([name, *(f"{number:.3f}" for number in shown)])
        axes.ecdf(moved, **styles[name])
    axes.set(xlabel="δ", ylabel="share of labels that moved by δ or less")
    axes.grid()
    plots.add_legend(figure, styles)
    return Findings(
        values, [["Method", "δ_y (max)", "Mean", "10%", "Median", "90%"], *rows], [figure]
    )
