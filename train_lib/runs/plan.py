"""A sweep's folder: `sweep.json`, which lists its points, and a run folder for each."""

from collections.abc import Mapping
from pathlib import Path

from randms.train_lib import outputs
from randms.train_lib.config import Request
from randms.train_lib.errors import UsageError
from randms.train_lib.runs import manifest
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.formats import FORMAT_VERSION, check_version, stored_settings

FILE = "sweep.json"


def write_plan(workdir: Path, points: Mapping[str, Request], *, append: bool = False) -> None:
    """Lists the points, so that a report can show the missing ones. Many jobs may call at once."""
    with outputs.claim(workdir, FILE, wait=True):
        listed = {**(read_plan(workdir) if append else {}), **points}
        plan = {name: settings.model_dump(mode="json") for name, settings in listed.items()}
        about = {"format_version": FORMAT_VERSION, "versions": manifest.versions()}
        outputs.write_json(workdir / FILE, {**about, "points": plan})


def read_plan(workdir: Path) -> dict[str, Request]:
    if not outputs.is_ours(workdir / FILE):
        return {}
    stored = outputs.read_json(workdir / FILE)
    check_version(version := stored.get("format_version"), workdir)
    return {
        name: Request.model_validate(stored_settings(fields, version))
        for name, fields in stored["points"].items()
    }


def read_runs(folder: Path) -> list[Run]:
    """The run in `folder`; or else those of its sweep, in order, and any others just inside it."""
    if (run := Run(folder.resolve())).is_started:
        return [run]
    runs = {name: Run(folder / name, settings) for name, settings in read_plan(folder).items()}
    present = (Run(path) for path in sorted(folder.glob("*")) if path.name not in runs)
    if not (found := [*runs.values(), *(run for run in present if run.is_started)]):
        raise UsageError(f"{folder} is not a run, a sweep or a folder of runs.")
    return found
