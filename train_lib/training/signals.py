"""Turns SIGTERM and Ctrl-C into a request that the loop answers between steps."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from randms.train_lib.errors import RandmsError


class Interrupted(RandmsError):
    """The run is saved and unfinished. As in a shell, the status is 128 plus the signal."""

    def __init__(self, number: int, step: int) -> None:
        name = signal.Signals(number).name
        super().__init__(f"Stopped by {name}, and saved at step {step}. The same command goes on.")
        self.exit_status = 128 + number


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], int]]:
    """Yields a function that gives the number of the signal that came, or 0."""
    received = [0]
    in_main_thread = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread else ():
            previous = signal.signal(number, lambda number, frame: received.append(number))
            stack.callback(signal.signal, number, previous)
        yield lambda: received[-1]
