"""`metrics.jsonl`, and the same numbers for TensorBoard."""

import contextlib
import json
import os
import time
from pathlib import Path
from typing import Any

from randms.train_lib import outputs
from randms.train_lib.errors import UsageError

FILE = "metrics.jsonl"
EVENTS = "events.out.tfevents."

Line = dict[str, Any]


def read(workdir: Path) -> list[Line]:
    """The whole lines. What follows the last newline was torn by a crash."""
    path = workdir / FILE
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        return [json.loads(line) for line in lines]
    except ValueError as error:
        raise UsageError(
            f"{path} has a line that is not JSON ({error}). Remove that line."
        ) from error


def amend(workdir: Path, values: Line) -> None:
    """Adds to the last line, if there is one."""
    if values and (lines := read(workdir)):
        lines[-1] |= values
        outputs.write_whole(workdir / FILE, b"".join(map(_encode, lines)))


class MetricsLog:
    """Goes on from `step`. Later lines are dropped, since the run will write them again."""

    def __init__(self, workdir: Path, step: int) -> None:
        kept = [line for line in read(workdir) if line["step"] <= step]
        self._path = workdir / FILE
        outputs.write_whole(self._path, b"".join(map(_encode, kept)))

        self._board, self._unshown = workdir.absolute() / "tensorboard", kept
        self._events: Any = None

    def write(self, line: Line) -> None:
        """The line is on disk on return, and so before any checkpoint that follows it."""
        with self._path.open("ab") as file:
            file.write(_encode(line))
            file.flush()
            os.fsync(file.fileno())
        self._show([*self._unshown, line])
        self._unshown = []

    def close(self) -> None:
        with contextlib.suppress(OSError):  # `write` has reported it.
            if self._events:
                self._events.close()

    def _show(self, lines: list[Line]) -> None:
        """Events are written afresh, and not by SummaryWriter, whose thread hides a full disk."""
        from tensorboardX.proto.event_pb2 import Event  # Slow to import.
        from tensorboardX.proto.summary_pb2 import Summary
        from tensorboardX.record_writer import RecordWriter

        def add(**fields: Any) -> None:
            self._events.write(Event(wall_time=time.time(), **fields).SerializeToString())

        if not self._events:
            self._board.mkdir(exist_ok=True)
            for stale in self._board.glob(f"{EVENTS}*"):
                if stale.name.removeprefix(EVENTS).isdecimal():  # Ours have no host.
                    stale.unlink()
            self._events = RecordWriter(str(self._board / f"{EVENTS}{time.time_ns()}"))
            add(file_version="brain.Event:2")
        for line in lines:
            values = [Summary.Value(tag=k, simple_value=v) for k, v in line.items() if k != "step"]
            add(step=line["step"], summary=Summary(value=values))
        self._events.flush()


def _encode(line: Line) -> bytes:
    return json.dumps(line, allow_nan=False).encode() + b"\n"
