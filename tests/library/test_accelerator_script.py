"""The ten-minute script is run where nothing can be installed, and no second try is to be had."""

import importlib.metadata
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks import accelerator
from benchmarks.speed import arena
from tests.conftest import ROOT

pytestmark = pytest.mark.slow

IMPORTS = """
import json, sys

class Absent:
    def find_spec(self, name, path, target=None):
        if name in json.loads(sys.argv[1]):
            raise ModuleNotFoundError(f"the bundle lacks {name}", name=name)

sys.meta_path.insert(0, Absent())
import benchmarks.instruments, benchmarks.speed.sections, benchmarks.timed_run, tests.conftest
import benchmarks.jobs, sklearn.linear_model, randms.models.pretrained_vit
"""


def with_requirements(names):
    found, waiting = set(), list(names)
    while waiting:
        if (name := canonicalize_name(waiting.pop().partition("[")[0])) not in found:
            found.add(name)
            installed = importlib.metadata.distributions(name=name)
            needs = (Requirement(line) for d in installed for line in d.requires or [])
            waiting += [r.name for r in needs if not r.marker or r.marker.evaluate({"extra": ""})]
    return found


def test_the_stages_import_nothing_beyond_the_bundle():
    there = with_requirements([*accelerator.PRESENT, "pillow", "importlib-resources", "zipp"])
    there |= {"randms", *map(canonicalize_name, accelerator.BUNDLED)}
    assert with_requirements(accelerator.BUNDLED) <= there
    owners = importlib.metadata.packages_distributions()
    absent = [name for name, by in owners.items() if not there & {*map(canonicalize_name, by)}]
    absent = [name for name in absent if not (ROOT / name).is_dir()]
    subprocess.run([sys.executable, "-c", IMPORTS, json.dumps(absent)], cwd=ROOT, check=True)


def test_the_stages_fit_ten_minutes_and_name_tests_that_exist():
    assert sum(seconds for seconds, _ in accelerator.stages(Path(), Path(), Path(), False)) < 600
    assert all((ROOT / path).is_file() for path in accelerator.PARITY)


def test_a_run_that_is_cut_short_keeps_its_steps_and_their_pace(tmp_path):
    lines = [{"step": 10 * i, "clock": i} for i in range(3)]
    program = f"import json, time\nfor x in {lines}: print(json.dumps(x))\ntime.sleep(99)"
    stage, deadline = accelerator.Stage("slow", ["-c", program]), accelerator.GRACE + 2
    row = accelerator.attempt(stage, time.monotonic() + deadline, os.environ, tmp_path)
    assert (row["cut_short"], row["step"], row["seconds_a_step"]) == (True, 20, 0.1)


class Resources:
    """A contender's end of a pipe, which gives these answers and then does `at_last`."""

    def __init__(self, answers, at_last):
        self.answers, self.at_last = list(answers), at_last

    def send(self, request):
        pass

    def recv(self):
        if not self.answers:
            raise self.at_last
        return self.answers.pop(0)


def test_a_race_that_is_cut_short_keeps_its_turns():
    seats = {
        "broken": [Resources([], EOFError)],
        "ours": [Resources([1.0, (10, 1, 5), (30, 1, 5)], KeyboardInterrupt)],
    }
    rows = []
    with pytest.raises(KeyboardInterrupt):
        rows.extend(arena.race(seats, turns=5))
    assert (rows[0]["turns"], rows[0]["quartiles"][1]) == (2, 20)
    assert rows[1] == {"name": "broken", "failed": True}
