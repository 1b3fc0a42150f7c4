"""Runs gathered into cells: methods by data."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from randms.train_lib.errors import UsageError, unknown
from randms.train_lib.inference.measures import measures
from randms.train_lib.paired import Difference, leads, paired_t
from randms.train_lib.reports import labels
from randms.train_lib.reports.published import published
from randms.train_lib.runs.folder import Run, credits

# With the plain objective, or with the one that all runs share, every other method is a baseline.
PROPOSED = ("randblend", "randmsaugment", "randmsaugment_minus", "ft_ip", "ft_rp", "ip_rp")

SNAPSHOTS = 20


class Summary(NamedTuple):
    mean: float
    spread: float | None  # The sample standard deviation; None for one seed.
    seeds: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Summary":
        spread = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return cls(float(np.mean(values)), spread, len(values))

    def __str__(self) -> str:
        return f"{self.mean:.2f}" + ("" if self.spread is None else f" ± {self.spread:.2f}")


@dataclasses.dataclass(frozen=True, eq=False)
class Cell:
    """Runs that differ only by seed. Accuracies are in per cent."""

    row: str
    column: str
    runs: list[Run]
    usual: str  # The baselines' objective.
    values: Mapping[Run, float]  # The table's measure, for each run that has it.
    is_headline: bool

    @property
    def complete(self) -> list[Run]:
        return [run for run in self.runs if run in self.values]

    @property
    def scores(self) -> list[float]:
        return [100 * self.values[run] for run in self.complete]

    @functools.cached_property
    def accuracy(self) -> Summary | None:
        return Summary.of(self.scores) if self.scores else None

    @functools.cached_property
    def best_snapshot(self) -> Summary | None:
        scores = [100 * s for run in self.complete if (s := _best_snapshot(run)) is not None]
        is_whole = self.is_headline and scores and len(scores) == len(self.complete)
        return Summary.of(scores) if is_whole else None

    @functools.cached_property
    def paper(self) -> str:
        figures = published(self.runs[0]) if self.is_headline else {}
        return "; ".join(
            figures[config].replace("±", " ± ")
            + (f" (Table {config.rpartition('table')[2]})" if "table" in config else "")
            for config in sorted(figures, key=lambda config: (len(config), config))
        )

    @property
    def seeds(self) -> str:
        done, planned = len(self.complete), len(self.runs)
        return f"{done}{'' if done == planned else f' of {planned}'} seed{'s' * (planned > 1)}"

    @property
    def is_baseline(self) -> bool:
        settings = self.runs[0].settings
        plain = settings.objective.name == self.usual and not settings.objective.clean_first
        return plain and settings.augment.name not in PROPOSED

    def mean(self, field: str) -> float | None:
        """Of a number in its complete runs' `result.json`."""
        values = [run.result[field] for run in self.complete]
        return float(np.mean(values)) if values else None

    def curve(self, metric: str) -> tuple[list[int], np.ndarray]:
        """The steps that its complete runs, or else its started ones, share; and a row a run."""
        curves = [curve for run in self.complete or self.runs if (curve := run.curve(metric))]
        steps = sorted(set.intersection(*map(set, curves))) if curves else []
        return steps, np.array([[curve[step] for step in steps] for curve in curves])


class Table:
    """Gains are over the row `baseline`, or else over each column's best baseline.

    Args:
      measure: What it shows, in place of each run's headline accuracy.
      names: What to call some rows.
      scores: What `evaluate` found for each run on other images, to show in place of its own.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        baseline: str | None = None,
        measure: str | None = None,
        names: Mapping[str, str] | None = None,
        scores: Mapping[Run, Mapping[str, Any]] | None = None,
    ) -> None:
        rows, columns = labels.row_labels(runs), labels.column_labels(runs)
        renamed = {_row_named(old, [*rows.values()]): new for old, new in (names or {}).items()}
        baseline = baseline and _row_named(baseline, [*rows.values()])
        count = len({*rows.values()})
        rows = {run: renamed.get(row, row) for run, row in rows.items()}
        if len({*rows.values()}) < count:
            raise UsageError("--name would give two rows one name.")
        self.chosen, self._is_own = measure, not scores
        self.is_headline = not (measure or scores)
        found = {run: _value(run, measure, (scores or {}).get(run)) for run in runs if run.result}
        values = {run: value for run, value in found.items() if value is not None}
        if measure and found and not values:
            advice = {"corruption_error": " Run `randms evaluate --corrupted` first."}
            raise UsageError(f"No run has a {measure}.{advice.get(measure, '')}")
        self.cells: dict[tuple[str, str], Cell] = {}
        objectives = {run.settings.objective.name for run in runs}
        usual = objectives.pop() if len(objectives) == 1 else "plain"
        for run in runs:
            place = rows[run], columns[run]
            cell = self.cells.setdefault(place, Cell(*place, [], usual, values, self.is_headline))
            if labels.seeds(run) not in map(labels.seeds, cell.runs):  # A copy is no new evidence.
                cell.runs.append(run)
        self.rows = [*dict.fromkeys(rows.values())]
        self.columns = [*dict.fromkeys(columns[run] for run in sorted(runs, key=_column_order))]
        self.baseline = baseline and renamed.get(baseline, baseline)

    def column(self, column: str) -> list[Cell]:
        return [self.cells[row, column] for row in self.rows if (row, column) in self.cells]

    def best(self, column: str, *, baseline: bool | None = None) -> Cell | None:
        """Of all the column's cells, or of the baselines, or of the others."""
        cells = (cell for cell in self.column(column) if baseline in (None, cell.is_baseline))
        means = {cell: cell.accuracy.mean for cell in cells if cell.accuracy}
        choose = min if (self.chosen or "").endswith("error") else max
        return choose(means, key=means.__getitem__, default=None)

    def gain(self, cell: Cell) -> float | None:
        """In points, for a cell that is no baseline itself."""
        if self.baseline:
            return lead.mean if (lead := self.lead(cell)) else None
        baseline = self.best(cell.column, baseline=True)
        if cell.is_baseline or not (cell.accuracy and baseline and baseline.accuracy):
            return None
        return cell.accuracy.mean - baseline.accuracy.mean

    def lead(self, cell: Cell) -> Difference | None:
        """In points over the named baseline, with a 95% interval, on the seeds that both have."""
        other = self.cells.get((self.baseline or "", cell.column))
        if other is None or other is cell:
            return None
        theirs = {tuple(labels.seeds(run)): run for run in other.complete}
        pairs = [
            (run, theirs[key])
            for run in cell.complete
            if (key := tuple(labels.seeds(run))) in theirs
        ]
        if not pairs:
            return None
        runs = [run for pair in pairs for run in pair]
        splits = (
            run.fingerprint[run.result["scored_on"].replace("folds", "train")] for run in runs
        )
        if len({*splits}) == 1 and self.is_headline:
            (lead,) = leads(np.array(credits([*zip(*pairs, strict=True)])))
        else:  # Over the seeds alone. If each had images of its own, that covers those too.
            lead = paired_t(np.array([cell.values[a] - cell.values[b] for a, b in pairs]))
        return Difference(*(100 * x for x in lead))

    def gains(self) -> list[str]:
        """For each column, the greatest gain and whose it is. Empty if no column has one."""

        def words(column: str) -> str:
            ours, theirs = (self.best(column, baseline=side) for side in (False, True))
            return (
                f"{self.gain(ours):+.2f} ({ours.row} over {theirs.row})" if ours and theirs else ""
            )

        gains = [] if self.baseline else [*map(words, self.columns)]
        return gains if any(gains) else []

    @property
    def measures(self) -> list[str]:
        """Accuracy, balanced accuracy, or each in some columns."""
        found = {run.headline for cell in self.cells.values() for run in cell.complete}
        return [self.chosen] if self.chosen else sorted(found) or ["accuracy"]

    @property
    def measure(self) -> str:
        """In words."""
        if len(self.measures) > 1:
            return "accuracy, balanced where the classes are unequal"
        return self.measures[0].replace("_", " ")

    @property
    def caption(self) -> str:
        results = [run.result for cell in self.cells.values() for run in cell.complete]
        splits = " or ".join(sorted({result["scored_on"] for result in results})) or "held-out"
        splits = splits.replace("folds", "out-of-fold") if self._is_own else "the given"
        if self.chosen == "corruption_error":
            runs = (run for cell in self.cells.values() for run in cell.complete)
            is_published = all(run.derived("corrupted")["published"] for run in runs)
            splits = "CIFAR-C's" if is_published else "our own corrupted, and not the published,"
        gains = f" Gains are over {self.baseline}, on the same seeds, with 95% intervals."
        what = f"Final {self.measure} (%) on {splits} images: mean ± standard deviation over seeds."
        return what + gains if self.baseline else what


def _row_named(name: str, labels: Sequence[str]) -> str:
    """A row's whole label, or else a method that one row alone has."""
    if name in labels:
        return name
    rows = [*dict.fromkeys(row for row in labels if row.partition(",")[0] == name)]
    if len(rows) > 1:
        raise UsageError(f"The row {name} could be any of: {'; '.join(map(repr, rows))}.")
    if not rows:
        raise unknown("row", name, [*dict.fromkeys(labels)])
    return rows[0]


def _value(run: Run, measure: str | None, scores: Mapping[str, Any] | None) -> float | None:
    if measure == "corruption_error":
        return float(stored["error"]) if (stored := run.derived("corrupted")) else None
    if scores:
        return scores[measure or run.headline]
    if (measure or run.headline) in run.result or run.result["accuracy"] is None:
        return run.result.get(measure or run.headline)
    return measures(run.scored(), run.manifest.class_names)[measure or run.headline]


def _best_snapshot(run: Run) -> float | None:
    """The paper's figure: the highest of the last 20 accuracies on the split that is scored."""
    scores = [*run.curve(f"{run.result['scored_on']}_{run.headline}").values()]
    return max(scores[-SNAPSHOTS:]) if len(scores) >= SNAPSHOTS else None


def _column_order(run: Run) -> tuple[str, str, float]:
    data = run.settings.data
    return data["source"], data["score_on"], data["per_class"] or np.inf
