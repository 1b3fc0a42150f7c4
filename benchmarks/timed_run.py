"""Trains, and prints each line of metrics as JSON with its time, and then the result.

python -m benchmarks.timed_run WORKDIR CONFIG OVERRIDES_AS_JSON [STEP_AT_WHICH_TO_STOP]
"""

import contextlib
import json
import signal
import sys
import time
from typing import Any

from randms.train_lib.config import load_config, override
from randms.train_lib.training.run import train_and_evaluate
from randms.train_lib.training.signals import Interrupted


def main(workdir: str, config: str, overrides: str, stop: str = "inf") -> None:
    def show(line: dict[str, Any]) -> None:
        print(json.dumps({**line, "clock": time.monotonic()}), flush=True)
        if line["step"] >= float(stop):
            signal.raise_signal(signal.SIGTERM)

    with contextlib.suppress(Interrupted):
        settings = override(load_config(config), json.loads(overrides))
        print(json.dumps(train_and_evaluate(settings, workdir, callback=show)))


if __name__ == "__main__":
    main(*sys.argv[1:])
