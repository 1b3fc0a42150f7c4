"""A clean network's loss on augmented held-out images (RandMSAugment's Figures 3a and 9)."""

import argparse

import jax

from randms import measures
from randms.core.combinators import none
from randms.train_lib.analyses import summaries
from randms.train_lib.analyses.study import Findings, Study, watched_split
from randms.train_lib.inference.model import load_model
from randms.train_lib.reports.table import Summary
from randms.train_lib.sweeps.points import Point

CLEAN = {
    "augment.name": "none",
    "augment.before": (),
    "augment.then": (),
    "augment.exclude": (),
    "augment.per_step": False,
    "objective.name": "plain",
    "objective.clean_first": 0.0,
    "objective.label_smoothing": 0.0,
}


def analyze(study: Study, arguments: argparse.Namespace) -> Findings:
    methods = {"none": none(), **study.augmentations}
    clean = (Point.of(point.settings.model_dump(), CLEAN) for point in study.points)
    table = study.trained([*{point.name: point for point in clean}.values()])
    found: summaries.Summaries = {}
    for cell in table.cells.values():
        losses: dict[str, list[float]] = {name: [] for name in methods}
        for run in cell.runs:
            model, split = load_model(run.folder), watched_split(run.dataset())
            predict = jax.jit(model.__call__)
            batch, draws = (split.images(), study.one_hot(split)), -(-arguments.draws // len(split))
            for name, augment in methods.items():
                key = jax.random.key(run.settings.seed)
                losses[name].append(
                    measures.realism(key, augment, *batch, predict, draws=draws).mean()
                )
        title = cell.column + cell.row.removeprefix("none")
        found[title] = {name: Summary.of(values) for name, values in losses.items()}
    return summaries.findings(found, "cross-entropy (lower is more real)")
