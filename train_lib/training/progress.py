"""Progress on standard error: a bar on a terminal, and otherwise a plain line now and then."""

import logging
import math
import time

from tqdm import tqdm

logger = logging.getLogger(__name__)

SECONDS_A_LINE = 10


class Progress:
    """Of all the steps of a run: the model's own, and then those of each fold."""

    def __init__(self, total: int) -> None:
        self.total, self.before = total, 0  # The steps of the trainings that are over.
        self._bar: tqdm | None = None
        self._score = ""
        self._first: tuple[int, float] | None = None  # Rates leave out the first compilation.
        self._last_line = -math.inf

    def update(self, step: int, loss: float) -> None:
        """`step` counts from the start of the training that is under way."""
        step, now, status = self.before + step, time.monotonic(), f"loss {loss:.3f}{self._score}"
        if self._bar is None:
            hidden = None if logger.isEnabledFor(logging.INFO) else True  # None: if no terminal.
            self._bar = tqdm(
                initial=step, total=self.total, unit="step", disable=hidden, dynamic_ncols=True
            )
        if not self._bar.disable:
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(step - self._bar.n)
        elif now - self._last_line >= SECONDS_A_LINE or step == self.total:
            if self._first:
                rate = (step - self._first[0]) / (now - self._first[1])
                left = tqdm.format_interval((self.total - step) / rate)
                status += f", {rate:.1f} steps/s, {left} left"
            logger.info("Step %d of %d: %s", step, self.total, status)
            self._first, self._last_line = self._first or (step, now), now

    def scored(self, measure: str, accuracy: float) -> None:
        self._score = f", {measure} {accuracy:.1%}"

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
