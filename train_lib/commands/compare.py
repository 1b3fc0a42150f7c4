"""`randms compare`."""

import argparse
import logging
import math
import shlex
import sys
from pathlib import Path
from typing import Any

from randms.train_lib import outputs
from randms.train_lib.commands.usage import COMPARED
from randms.train_lib.config import load_config
from randms.train_lib.config.overrides import TEXTS
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.reports import formats
from randms.train_lib.reports.report import write_report
from randms.train_lib.sweeps import cost, ranking, running
from randms.train_lib.sweeps.points import Sweep
from randms.train_lib.training.programs import Programs

logger = logging.getLogger(__name__)

CONFIG = "compare"
FLOPS_A_RUN = 3e12  # Eighteen such runs take about twelve minutes on 2 cores.
FEWEST_STEPS = 200
MOST_SEEDS = 1000


def run(arguments: argparse.Namespace) -> None:
    config, changes = load_config(arguments.config), _changes(arguments)
    base = ask(config, changes | {"data.score_on": "validation"})
    named = arguments.methods.split(",") if arguments.methods else [*COMPARED, base.augment.name]
    methods = [*dict.fromkeys(named)]
    if len(methods) < 2 or not 1 <= arguments.seeds <= MOST_SEEDS:
        raise UsageError(
            f"compare needs two --methods or more, and --seeds from 1 to {MOST_SEEDS}."
        )
    programs = Programs()
    flops = cost.flops_a_step(base, programs)  # It refuses bad data before a folder is made.
    if arguments.config == CONFIG and not {"train.steps", "train.epochs"} & changes.keys():
        affordable = max(int(round(FLOPS_A_RUN / flops, -1)), FEWEST_STEPS)
        changes["train.steps"] = min(affordable, base.train.steps or affordable)

    workdir = arguments.workdir or Path("runs", f"compare-{Path(base.data['source']).stem}")
    seeds = range(base.seed, base.seed + arguments.seeds)
    shared = changes | {"data.score_on": "validation"}
    sweep = Sweep(config, lambda: [shared], {"augment.name": methods, "seed": seeds})
    points, _ = sweep.points(workdir)
    left = running.unfinished(workdir, points, programs)
    running.write_plan(workdir, points)
    if left:
        steps, seconds = cost.estimate(left, programs)
        minutes = math.ceil(seconds / 60)
        duration = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} hours"
        logger.info(
            "%d runs of %d steps will take about %s on this machine. If it is stopped, the same "
            "command goes on.",
            *(len(left), steps, duration),
        )
    failures = running.run_points(workdir, left, programs)

    if ranked := ranking.rank(workdir, points):
        command = _train_command(arguments.config, changes | {"augment.name": ranked[0]["method"]})
        outcome = {"ranking": ranked, "verdict": ranking.verdict(ranked), "command": command}
        found = outputs.json_bytes({**outcome, "runs": [point.name for point in points]})
        outputs.write_beside_theirs(workdir / ranking.FILE, found, ranking.is_ours)
        write_report(workdir, images=not arguments.no_images)
        print(formats.markdown(ranking.rows(ranked)))
        print(f"{outcome['verdict']}\nTo train {ranked[0]['method']}:\n{command}")
    running.raise_if_any(failures)


def _changes(arguments: argparse.Namespace) -> dict[str, Any]:
    changes = dict(arguments.overrides)
    if changes.pop("data.score_on", "validation") != "validation":
        raise UsageError("compare ranks on validation images only. Leave data.score_on out.")
    if "augment.name" in changes:
        raise UsageError("compare sets augment.name itself. Name the methods with --methods=A,B.")
    if arguments.data is not None:
        if changes.setdefault("data.source", arguments.data) != arguments.data:
            raise UsageError("--data and --config.data.source differ. Give one of them.")
    elif arguments.config == CONFIG and "data.source" not in changes:
        raise UsageError("compare needs your images, as in --data=FOLDER or --data=fashion_mini.")
    return changes


def _train_command(config: str, changes: dict[str, Any]) -> str:
    script = Path(sys.argv[0]).name == "main.py"
    fields = (
        f"--config.{path}={value if path in TEXTS else repr(value)}"
        for path, value in changes.items()
    )
    program = ["python", sys.argv[0]] if script else ["randms"]
    return shlex.join([*program, "train", f"--config={config}", *fields])
