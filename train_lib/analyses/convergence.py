"""The training risk against steps (RandMSAugment's Figures 5a-b and 8c-d, and Table 3)."""

import argparse
from typing import Any

from randms import measures
from randms.train_lib.analyses.study import Findings, Study
from randms.train_lib.reports import plots
from randms.train_lib.reports.table import Summary

HEADING = ["Method", "Data", "Risk at a tenth", "Final risk", "Steps to settle", "Accuracy (%)"]


def analyze(study: Study, arguments: argparse.Namespace) -> Findings:
    table, rows = study.trained(), [HEADING]
    values: dict[str, Any] = {row: {} for row in table.rows}
    for cell in (cell for column in table.columns for cell in table.column(column)):
        steps, risks = cell.curve("loss")
        by_measure = zip(*(measures.convergence(steps, seed) for seed in risks), strict=True)
        found = dict(zip(measures.Convergence._fields, map(Summary.of, by_measure), strict=True))
        found["accuracy"] = Summary.of(cell.scores)
        rows.append([cell.row, cell.column, *map(str, found.values())])
        values[cell.row][cell.column] = {
            **{name: summary._asdict() for name, summary in found.items()},
            "steps": steps,
            "risk": risks.mean(0).tolist(),
        }
    return Findings(values, rows, [*filter(None, [plots.learning_curves(table, ["loss"])])])
