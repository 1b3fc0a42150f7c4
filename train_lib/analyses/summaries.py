"""Findings that are one number, over seeds, for each method and subset size."""

from randms.train_lib.analyses.study import Findings
from randms.train_lib.reports import plots
from randms.train_lib.reports.table import Summary

Summaries = dict[str, dict[str, Summary]]  # By data, then by method.


def findings(found: Summaries, meaning: str) -> Findings:
    figure, every = plots.panels(len(found), across=2, size=4.6)
    for axes, (column, methods) in zip(every, found.items(), strict=True):
        plots.bars(axes, methods, meaning)
        axes.set_title(column)
    names = dict.fromkeys(name for methods in found.values() for name in methods)
    rows = [[name, *(str(methods.get(name, "")) for methods in found.values())] for name in names]
    values = {
        name: {
            column: methods[name]._asdict() for column, methods in found.items() if name in methods
        }
        for name in names
    }
    return Findings(values, [[meaning.capitalize(), *found], *rows], [figure])
