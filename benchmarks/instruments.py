"""What the benchmarks share: training without a run folder, and a gauge of private memory."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from randms.train_lib import data
from randms.train_lib.config import resolve
from randms.train_lib.training.loop import Stepper, Tally
from randms.train_lib.training.trainer import trainer_for


def stepper_for(config: dict[str, Any]) -> Stepper:
    settings = resolve(config)
    dataset = data.load(**settings.data)
    trainer = trainer_for(settings, dataset.preprocessing, dataset.class_names)
    return Stepper(trainer, settings, dataset.train)


def training(config: dict[str, Any]) -> Callable[[int], None]:
    """A function that takes so many more steps through the product's own loop, and waits."""
    stepper = stepper_for(config)
    state, tally = stepper.start(), Tally()

    def take(steps: int) -> None:
        nonlocal state
        state, _ = stepper.advance(state, tally, tally.step + steps)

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
