"""Whether a command means a run that is stored already."""

import collections
import contextlib
import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from randms.train_lib.config import Request
from randms.train_lib.config.overrides import flatten
from randms.train_lib.errors import UsageError
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.formats import FORMAT_VERSION
from randms.train_lib.runs.manifest import Manifest

logger = logging.getLogger(__name__)


# They change a score, though the images in each split may stay the same.
_SCORING = ("data.folds", "data.group", "data.near_duplicates", "data.subset_seed")


def with_decisions(asked: Request, stored: Manifest) -> Request:
    """`asked`, with the stored run's values in the fields that both left to the run."""
    fields, values = asked.fields(), stored.settings.fields()
    return asked.replace({p: values[p] for p in stored.decided if fields.get(p, "") is None})


def check_same(folder: Path, stored: Manifest, now: Manifest) -> None:
    """Refuses settings or data that would change the stored run."""
    changed_data = _differences(_data_facts(stored), _data_facts(now))
    changes = setting_differences(stored.settings, now.settings)
    if not changed_data:  # The data is judged by its content, so it may move.
        changes = [c for c in changes if c.startswith(_SCORING) or not c.startswith("data.")]
    if changes or changed_data:
        advice = f"Choose a new workdir, or go on as it was: randms train --workdir={folder}"
        if not changes:
            corrected = " or this release corrects how they are read or split,"
            corrected = corrected if stored.version < FORMAT_VERSION else ""
            advice = (
                f"Its files have changed,{corrected} so it cannot go on. It is undamaged: if it is "
                "finished, it still predicts and exports. Choose a new workdir to train."
            )
        lines = "".join(f"  {line}\n" for line in [*changes, *changed_data])
        raise UsageError(f"{folder} holds a run with other settings or data:\n{lines}{advice}")
    if changes := _differences(*(flatten(m.environment) for m in (stored, now))):
        logger.info("Results may differ by rounding from an unbroken run: %s.", "; ".join(changes))
    # Other versions of the packages would lower even the same code differently.
    is_comparable = stored.environment["versions"] == now.environment["versions"] and (
        stored.environment["devices"]["kind"] == now.environment["devices"]["kind"]
    )
    if is_comparable and stored.program not in (None, now.program):
        own = ", ".join(c.name for _, c in now.settings.choices() if ":" in c.name)
        raise UsageError(
            f"The code of {own} has changed since the run in {folder} began, and computes "
            "something else. If that run is finished, it still predicts and exports. To train with "
            "the new code, choose a new workdir or remove that run."
        )


def stored_runs(folders: Iterable[Path]) -> list[Run]:
    runs = []
    for run in map(Run, sorted(folders)):
        with contextlib.suppress(UsageError):  # Not a run, or one of a later release.
            runs += [run] if run.manifest else []
    return runs


def finder(runs: Iterable[Run]) -> Callable[[Request], Path | None]:
    """Finds the run that some settings ask for, whatever it was named."""

    def kind(s: Request) -> object:
        return s.seed, s.model.name, s.augment.name, s.objective.name, s.data["per_class"]

    candidates = collections.defaultdict(list)
    for run in runs:
        candidates[kind(run.settings)].append((run, run.fields))

    def find(asked: Request) -> Path | None:
        plain = {k: v for k, v in asked.deciding().items() if isinstance(v, int | float | str)}
        for run, stored in candidates[kind(asked)]:
            may_be = all(stored.get(path, value) == value for path, value in plain.items())
            if may_be and not setting_differences(
                run.settings, with_decisions(asked, run.manifest)
            ):
                return run.folder
        return None

    return find


def setting_differences(stored: Request, now: Request) -> list[str]:
    if stored.deciding() != now.deciding():
        with contextlib.suppress(UsageError):
            stored = stored.replace({})  # Fills in any option that a user's factory has gained.
    return _differences(stored.deciding(), now.deciding())


def _data_facts(manifest: Manifest) -> dict[str, Any]:
    preprocessing = {k: getattr(manifest.preprocessing, k) for k in ("shape", "mean", "std")}
    facts = {"preprocessing": preprocessing, "splits": manifest.fingerprint}
    return flatten({"dataset": flatten({"class_names": manifest.class_names, **facts})})


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [
        f"{path} was {old.get(path, 'unset')}, and is now {new.get(path, 'unset')}"
        for path in {**old, **new}
        if old.get(path) != new.get(path)
    ]
