"""A run, from Python."""

from pathlib import Path
from typing import Any

from randms.train_lib.config import Config
from randms.train_lib.fitting.in_folder import train
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.fitting.store import Callback
from randms.train_lib.runs.folder import Run


def train_and_evaluate(
    config: Config, workdir: str | Path, *, callback: Callback | None = None
) -> dict[str, Any]:
    """Trains in `workdir`, from its checkpoint if it has one, and returns the result.

    `callback` gets each line of `metrics.jsonl` as it is written, on the first host.
    """
    return train(ask(config, run=Run(Path(workdir))), Path(workdir), callback=callback)
