"""Progress on standard error: a bar on a terminal, and otherwise a plain line now and then."""

import logging
import math
import time

from tqdm import tqdm

logger = logging.getLogger(__name__)

SECONDS_A_LINE = 10


class Progress:
    def __init__(self, start: int, steps: int) -> None:
        hidden = None if logger.isEnabledFor(logging.INFO) else True  # None: unless on a terminal.
        self._bar = tqdm(
            initial=start, total=steps, unit="step", disable=hidden, dynamic_ncols=True
        )
        self._steps, self._score = steps, ""
        self._first: tuple[int, float] | None = None  # Rates leave out the first compilation.
        self._last_line = -math.inf

    def update(self, step: int, loss: float) -> None:
        now, status = time.monotonic(), f"loss {loss:.3f}{self._score}"
        if not self._bar.disable:
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(step - self._bar.n)
        elif now - self._last_line >= SECONDS_A_LINE or step == self._steps:
            if self._first:
                rate = (step - self._first[0]) / (now - self._first[1])
                left = tqdm.format_interval((self._steps - step) / rate)
                status += f", {rate:.1f} steps/s, {left} left"
            logger.info("Step %d of %d: %s", step, self._steps, status)
            self._first, self._last_line = self._first or (step, now), now

    def scored(self, measure: str, accuracy: float) -> None:
        self._score = f", {measure} {accuracy:.1%}"

    def close(self) -> None:
        self._bar.close()
