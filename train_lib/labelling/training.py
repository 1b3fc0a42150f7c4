"""`randms train` on the labels so far, in a process of its own."""

import itertools
import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import randms
from randms.train_lib import outputs
from randms.train_lib.errors import UsageError
from randms.train_lib.labelling.labels_file import LabelsFile

_MAIN = "from randms.train_lib.commands.cli import main; raise SystemExit(main())"
_STEP = re.compile(r"Step (\d+) of (\d+)")


class Training:
    """It has a copy of the labels beside its run, so that labelling can go on meanwhile."""

    def __init__(self, labels: LabelsFile, usable: Sequence[Path], flags: Sequence[str]) -> None:
        entries = {path: labels.entries[path] for path in usable if labels.entries[path].label}
        taught = {entry.label for entry in entries.values() if entry.split == "train"}
        if len(taught) < 2:
            raise UsageError("Label photos of two classes first.")
        runs = labels.path.parent / "runs"
        folders = (runs / f"{labels.path.stem}-{number}" for number in itertools.count(1))
        self.workdir = next(x for x in folders if not (x.exists() or Path(f"{x}.csv").exists()))
        entries = {path: entry for path, entry in entries.items() if entry.label in taught}
        try:
            runs.mkdir(exist_ok=True)
            outputs.write_whole(
                source := Path(f"{self.workdir}.csv"), labels.text(entries, runs).encode()
            )
        except OSError as error:
            raise UsageError(f"Cannot write in {runs}: {error.strerror}.") from None
        arguments = ["train", *flags, f"--config.data.source={source}", f"--workdir={self.workdir}"]
        places = [str(Path(randms.__file__).parents[1]), *filter(None, [os.getenv("PYTHONPATH")])]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAIN, *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(places), "PYTHONUTF8": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        self._lines: list[str] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def is_running(self) -> bool:
        return self._reader.is_alive()

    def state(self) -> dict[str, Any]:
        steps = [match.groups() for line in self._lines if (match := _STEP.search(line))]
        status = "running" if self.is_running else "failed" if self._process.returncode else "done"
        workdir = shlex.quote(f"--workdir={self.workdir}")
        commands = [f"predict {workdir} new_photos", f"export {workdir} --format=onnx --out=model"]
        return {
            "status": status,
            "share": int(steps[-1][0]) / int(steps[-1][1]) if steps else None,
            "lines": [line for line in self._lines if not _STEP.search(line)][-12:],
            "commands": [f"randms {x}" for x in (commands if status == "done" else [])],
        }

    def stop(self) -> None:
        """The run saves its state, and `randms train --workdir=…` goes on with it."""
        self._process.terminate()
        self._reader.join()

    def _read(self) -> None:
        with self._process:
            for line in self._process.stdout or ():
                self._lines.append(line.rstrip())
