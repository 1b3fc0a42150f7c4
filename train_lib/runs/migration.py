"""Brings an unfinished run of format 1, 2 or 3 to the layout that it goes on in.

Its checkpoints held the frozen weights. A run with folds kept its initial weights in
`derived/start.npz`.
"""

import contextlib

from randms.train_lib.runs.checkpoints import averaged
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.weight_files import Damaged


def upgrade_unfinished(run: Run, *, folds: int) -> None:
    if run.manifest.version >= 4 or run.is_complete or run.derived("migrated"):
        return
    checkpoint = None
    for step in reversed(run.checkpoints.steps()):
        with contextlib.suppress(Damaged):
            checkpoint = checkpoint or run.checkpoints.load(step)
    weights = averaged(checkpoint.arrays) if checkpoint else {}
    if checkpoint and run.settings.train.probe:
        run.keep_derived("probe", {k: weights[f"params.head.{k}"] for k in ("kernel", "bias")})
    for fold in range(folds):  # They may be dealt otherwise now.
        run.drop_derived(f"fold{fold}")
    # No fold may start from trained weights.
    start = {name.replace("/", "."): array for name, array in run.derived("start").items()}
    if initial := start if folds else weights:
        run.keep_initial_weights(initial)
    run.keep_derived("migrated", {"from_version": run.manifest.version})
