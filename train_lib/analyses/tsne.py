"""A map of the methods' samples about a few images (RandMSAugment's Figure 2)."""

import argparse

import jax
import numpy as np

from randms import measures
from randms.train_lib.analyses.options import check_fits
from randms.train_lib.analyses.study import Findings, Study
from randms.train_lib.reports import plots


def analyze(study: Study, arguments: argparse.Namespace) -> Findings:
    images, methods = study.dataset.train.images(), study.augmentations
    rows = np.asarray(jax.random.permutation(study.key, len(images)))[: arguments.clouds]
    check_fits(len(methods) * len(rows) * arguments.draws, study.dataset.preprocessing.shape)
    keys = jax.random.split(study.key, len(rows))
    clouds = [
        [
            measures.cloud(k, augment, images, i, arguments.draws)
            for k, i in zip(keys, rows, strict=True)
        ]
        for augment in methods.values()
    ]
    plane = measures.tsne(np.array(clouds), seed=study.points[0].settings.seed).astype(float)

    figure, (*each, together) = plots.panels(len(methods) + 1, size=3.2)
    styles = plots.looks([*methods])
    for axes, name, points in zip(each, methods, plane, strict=True):
        for cloud in points:
            axes.plot(*cloud.T, ".", markersize=1.5)
        together.plot(*points.reshape(-1, 2).T, ".", markersize=1.5, color=styles[name]["color"])
    for axes, title in zip([*each, together], [*methods, "all, by method"], strict=True):
        axes.set(
            title=title, xticks=[], yticks=[], xlim=together.get_xlim(), ylim=together.get_ylim()
        )
    for axes, name in zip(each, methods, strict=True):
        axes.title.set_color(styles[name]["color"])

    figure.supxlabel("A colour is an image. In the last panel it is a method.", fontsize=9)

    spreads = np.sqrt(plane.var(2).sum(-1)).mean(1)
    values = {
        name: {"spread": float(spread), "rows": rows.tolist(), "points": points.round(3).tolist()}
        for name, spread, points in zip(methods, spreads, plane, strict=True)
    }
    table = [[name, f"{value['spread']:.1f}"] for name, value in values.items()]
    return Findings(values, [["Method", "A cloud's radius in the map"], *table], [figure])
