"""What the benchmarks share: training without a run folder, and a gauge of private memory."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from randms.train_lib import ask, resolve
from randms.train_lib.fitting.initial_weights import initial_model
from randms.train_lib.training.loop import Stepper
from randms.train_lib.training.programs import Programs


def stepper_for(config: dict[str, Any]) -> Stepper:
    settings, dataset = resolve(ask(config))
    return Stepper(Programs().trainer(settings, dataset), settings, dataset)


def training(config: dict[str, Any]) -> Callable[[int], None]:
    """A function that takes so many more steps through the product's own loop, and waits."""
    stepper = stepper_for(config)
    state, tally = stepper.start(initial_model(*resolve(ask(config))).backbone.weights)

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
