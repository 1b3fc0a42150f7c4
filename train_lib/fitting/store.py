"""Where `fit` keeps its progress, so that it can go on after a stop."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from randms.train_lib import parallel
from randms.train_lib.inference.model import Model
from randms.train_lib.runs import metrics_log
from randms.train_lib.runs.checkpoints import Checkpoints
from randms.train_lib.runs.folder import Run

Callback = Callable[[metrics_log.Line], object]


@dataclasses.dataclass(frozen=True)
class Store:
    """With neither a run nor checkpoints, it keeps nothing. Every host makes the same calls."""

    run: Run | None = None
    checkpoints: Checkpoints | None = None
    callback: Callback | None = None  # Gets each line of metrics, on the first host.

    def kept(self, name: str, compute: Callable[[], Mapping[str, Any]]) -> Mapping[str, Any]:
        """The arrays that `compute` gives, or gave before a restart."""
        if not (run := self.run):
            return compute()
        arrays = run.derived(name) or compute()
        parallel.on_first_host(lambda: run.keep_derived(name, arrays))
        return arrays

    def keep_so_far(self, model: Model) -> None:
        """So that `predict` can use it while later stages run."""
        if run := self.run:
            parallel.on_first_host(lambda: run.keep_weights_so_far(model.arrays()))

    def for_fold(self, name: str) -> "Store":
        """Its checkpoints last until the fold's result is `kept` under the same name."""
        return Store(checkpoints=self.run.derived_checkpoints(name) if self.run else None)

    @contextlib.contextmanager
    def metrics(self, step: int) -> Iterator[Callback]:
        """Yields what writes the lines that follow `step`."""
        if not self.run or not parallel.is_first_host():
            yield lambda line: None
            return
        with contextlib.closing(metrics_log.MetricsLog(self.run.folder, step)) as lines:

            def write(line: metrics_log.Line) -> None:
                lines.write(line)
                if self.callback:
                    self.callback(line)

            yield write
