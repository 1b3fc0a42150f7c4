"""The runs that a folder holds, or should hold."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from randms.train_lib import outputs
from randms.train_lib.config import Settings
from randms.train_lib.errors import UsageError
from randms.train_lib.runs import manifest, metrics_log
from randms.train_lib.sweeps import running
from randms.train_lib.training.run import RESULT

SNAPSHOTS = 20


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    settings: Settings

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        return manifest.deciding_settings(self.settings)

    @functools.cached_property
    def status(self) -> str:
        return status(self.folder)

    @functools.cached_property
    def result(self) -> dict[str, Any]:
        """Empty until the run is complete."""
        return outputs.read_json(self.folder / RESULT) if self.status == "complete" else {}

    @functools.cached_property
    def fingerprint(self) -> dict[str, str]:
        """Of the data that it was started on. Empty until then."""
        path = self.folder / manifest.FILE
        return outputs.read_json(path)["dataset"]["splits"] if is_run(self.folder) else {}

    @property
    def failure(self) -> str:
        note = running.failure_note(self.folder)
        return note.read_text("utf-8") if self.status == "failed" else ""

    @functools.cached_property
    def lines(self) -> list[metrics_log.Line]:
        return metrics_log.read(self.folder)

    def curve(self, metric: str) -> dict[int, float]:
        return {line["step"]: line[metric] for line in self.lines if metric in line}

    @property
    def best_snapshot(self) -> float | None:
        """The paper's figure: the highest of the last 20 accuracies on the split that is scored."""
        scores = [*self.curve(f"{self.result['scored_on']}_accuracy").values()]
        return max(scores[-SNAPSHOTS:]) if len(scores) >= SNAPSHOTS else None


def status(run: Path) -> str:
    if (run / RESULT).exists():
        return "complete"
    if running.failure_note(run.absolute()).exists():
        return "failed"
    return "unfinished" if (run / manifest.FILE).exists() else "not started"


def is_run(folder: Path) -> bool:
    return outputs.is_ours(folder / manifest.FILE)


def read_runs(folder: Path) -> list[Run]:
    """The run in `folder`; or else those of its sweep, in order, and any others just inside it."""
    if is_run(folder):
        return [Run(folder.resolve(), manifest.read(folder).settings)]
    present = {p.name: manifest.read(p).settings for p in sorted(folder.glob("*")) if is_run(p)}
    if not (found := running.read_plan(folder) | present):
        raise UsageError(f"{folder} is not a run, a sweep or a folder of runs.")
    return [Run(folder / name, settings) for name, settings in found.items()]
