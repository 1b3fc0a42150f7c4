"""What the benchmarks share: training without a run folder, and a gauge of private memory."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from randms.train_lib import data, parallel
from randms.train_lib.config import resolve
from randms.train_lib.training import loop
from randms.train_lib.training.feed import Feed
from randms.train_lib.training.progress import Progress
from randms.train_lib.training.trainer import trainer_for


def training(config: dict[str, Any]) -> Callable[[int], None]:
    """A function that takes so many more steps through the product's own loop, and waits."""
    settings = resolve(config)
    dataset = data.load(**settings.data)
    trainer = trainer_for(settings, dataset.preprocessing, len(dataset.class_names))
    key, feed = parallel.seed_key(settings.seed), Feed(dataset.train, settings)
    progress = Progress(0, settings.train.steps)
    runner = loop.Loop(trainer, settings.train, key, feed, None, None, None, progress)
    state, tally = parallel.replicate(trainer.init(key, trainer.pretrained())), loop.Tally()
    batches = feed.batches(0)

    def take(steps: int) -> None:
        nonlocal state
        state, _ = runner.advance(state, tally, tally.step + steps, batches, lambda: 0)

    return take


@contextlib.contextmanager
def private_megabytes() -> Iterator[list[float]]:
    """Readings of this process's private pages, which leave out mapped files. Linux only."""

    def read() -> float:
        return int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1000

    def watch() -> None:
        while not done.wait(0.01):
            readings.append(read())

    readings, done = [read()], threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield readings
    finally:
        done.set()
