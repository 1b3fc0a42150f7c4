"""`fit` in a run's folder, which it begins, goes on with, or finds finished."""

import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import Any

from randms.train_lib import data, parallel
from randms.train_lib.config import Request
from randms.train_lib.fitting import resolving
from randms.train_lib.fitting.fit import fit
from randms.train_lib.fitting.initial_weights import initial_model
from randms.train_lib.fitting.results import outcome
from randms.train_lib.fitting.store import Callback, Store
from randms.train_lib.runs import matching, metrics_log, migration
from randms.train_lib.runs.folder import Run
from randms.train_lib.training import cluster
from randms.train_lib.training.programs import SHARED, Programs

logger = logging.getLogger(__name__)


def train(
    request: Request, folder: Path, *, callback: Callback | None = None, programs: Programs = SHARED
) -> dict[str, Any]:
    """Returns the content of `result.json`."""
    run = Run(folder)
    settings, dataset = resolving.resolve(request, run, programs=programs)
    manifest = resolving.manifest_of(request, settings, dataset, programs)
    # What cannot be done is refused before the folder is made.
    start = None if run.is_bound else initial_model(settings, dataset, programs)

    def bind() -> None:
        if (now := Run(folder)).is_bound:  # As it is under the lock.
            matching.check_same(folder, now.manifest, manifest)
            now.follow_data(manifest)
            migration.upgrade_unfinished(now, folds=dataset.folds)
        else:
            assert start is not None
            is_needed = "tune" in settings.train.stages
            now.begin(
                manifest, data.identities(dataset), start.arrays(whole=False) if is_needed else {}
            )

    with contextlib.ExitStack() as held:
        parallel.on_first_host(lambda: held.enter_context(run.claim()))
        parallel.on_first_host(bind)
        if (run := Run(folder)).is_complete:
            logger.info("The run in %s is already complete.", folder)
            return run.result
        resolving.announce(manifest)
        cluster.warn_of_idle_gpu()
        start = start or initial_model(settings, dataset, programs, run.initial_weights())
        store = Store(run, run.checkpoints, callback)
        model = fit(settings, dataset, store, start=start, programs=programs)
        if run.manifest.version < 3:  # Those runs were not calibrated.
            model = dataclasses.replace(model, temperature=1.0)
        found = outcome(model, settings, dataset)
        keeps = settings.train.keep_checkpoints
        parallel.on_first_host(lambda: metrics_log.amend(folder, dict(model.history.metrics)))
        parallel.on_first_host(lambda: run.conclude(found, keep_checkpoints=keeps))
        return found.result
