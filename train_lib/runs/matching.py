"""Whether a command means a run that is stored already."""

import collections
import contextlib
import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from randms.train_lib.config import Settings
from randms.train_lib.config.overrides import flatten
from randms.train_lib.errors import UsageError
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.manifest import Manifest

logger = logging.getLogger(__name__)


def with_decisions(asked: Settings, stored: Manifest) -> Settings:
    """`asked`, with the stored run's values in the fields that both left to the run."""
    fields, values = asked.fields(), stored.settings.fields()
    if asked.train.epochs:
        fields["train.steps"] = None
    return asked.replace({p: values[p] for p in stored.decided if fields.get(p, "") is None})


def check_same(folder: Path, stored: Manifest, now: Manifest) -> None:
    """Refuses settings or data that would change the stored run."""
    changed_data = _differences(_data_facts(stored), _data_facts(now))
    changes = setting_differences(stored.settings, now.settings)
    if not changed_data:  # The data is judged by its content, so it may move.
        changes = [change for change in changes if not change.startswith("data.")]
    if changes or changed_data:
        advice = f"Choose a new workdir, or go on as it was: randms train --workdir={folder}"
        if not changes:
            corrected = " or this release corrects how they are read or split," * (
                stored.version < 3
            )
            advice = (
                f"Its files have changed,{corrected} so it cannot go on. It is whole: if it is "
                "finished, it still predicts and exports. Choose a new workdir to train."
            )
        lines = "".join(f"  {line}\n" for line in [*changes, *changed_data])
        raise UsageError(f"{folder} holds a run with other settings or data:\n{lines}{advice}")
    if changes := _differences(*(flatten(m.environment) for m in (stored, now))):
        logger.info("Results may differ by rounding from an unbroken run: %s.", "; ".join(changes))


def stored_runs(folders: Iterable[Path]) -> list[Run]:
    runs = []
    for run in map(Run, sorted(folders)):
        with contextlib.suppress(UsageError):  # Not a run, or one of a later release.
            runs += [run] * bool(run.manifest)
    return runs


def finder(runs: Iterable[Run]) -> Callable[[Settings], Path | None]:
    """Finds the run that some settings ask for, whatever it was named."""

    def kind(s: Settings) -> object:
        return s.seed, s.model.name, s.augment.name, s.objective.name, s.data["per_class"]

    candidates = collections.defaultdict(list)
    for run in runs:
        candidates[kind(run.settings)].append((run, run.fields))

    def find(asked: Settings) -> Path | None:
        plain = {k: v for k, v in asked.deciding().items() if isinstance(v, int | float | str)}
        for run, stored in candidates[kind(asked)]:
            may_be = all(stored.get(path, value) == value for path, value in plain.items())
            if may_be and not setting_differences(
                run.settings, with_decisions(asked, run.manifest)
            ):
                return run.folder
        return None

    return find


def setting_differences(stored: Settings, now: Settings) -> list[str]:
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
