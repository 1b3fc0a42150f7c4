"""One run, from a config to `result.json`."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from randms.train_lib import parallel, scores
from randms.train_lib.config import Config
from randms.train_lib.runs import checkpoints, matching, metrics_log
from randms.train_lib.runs.folder import Run
from randms.train_lib.training import cluster, loop, settling
from randms.train_lib.training.examiner import Examiner
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.progress import Progress
from randms.train_lib.training.step import State
from randms.train_lib.training.trainer import Trainer, trainer_for
from randms.train_lib.training.updates import schedule

logger = logging.getLogger(__name__)

Callback = Callable[[dict[str, Any]], object]


def train_and_evaluate(
    config: Config, workdir: str | Path, *, callback: Callback | None = None
) -> dict[str, Any]:
    """Trains in `workdir`, from its checkpoint if it has one, and returns the result.

    `callback` gets each line of `metrics.jsonl` as it is written, on the first host.
    """
    run = Run(Path(workdir))
    manifest, dataset = settling.settle(settling.ask(config, run=run), run)
    settings, examiner = manifest.settings, Examiner(manifest.settings, dataset)
    trainer = trainer_for(settings, dataset.preprocessing, dataset.class_names)
    start = None if run.is_bound else trainer.pretrained()  # Before the folder is made.

    def bind() -> None:
        if (now := Run(run.folder)).is_bound:  # As it is under the lock.
            matching.check_same(run.folder, now.manifest, manifest)
        else:
            run.begin(manifest, dataset)

    with contextlib.ExitStack() as held:
        parallel.on_first_host(lambda: held.enter_context(run.claim()))
        parallel.on_first_host(bind)
        if run.is_complete:
            logger.info("The run in %s is already complete.", workdir)
            return run.result
        settling.announce(manifest)
        cluster.warn_of_idle_gpu()
        stepper = loop.Stepper(trainer, settings, dataset.train)
        state, tally = loop.restore(stepper, run.checkpoints, start)
        state = _train(run, stepper, examiner, state, tally, callback)
        return _conclude(run, trainer, examiner, state, tally)


def _train(
    run: Run,
    stepper: loop.Stepper,
    examiner: Examiner,
    state: State,
    tally: loop.Tally,
    callback: Callback | None,
) -> State:
    settings, watched = stepper.settings, examiner.dataset.watched_on
    rate = schedule(settings.train)
    logger.info(
        "Training %s with %s and the %s objective, on %d %s device(s), in %s.",
        *(settings.model.name, settings.augment.name, settings.objective.name),
        *(jax.device_count(), jax.default_backend(), run.folder),
    )

    with contextlib.ExitStack() as opened:
        progress = Progress(tally.step, settings.train.steps)
        opened.callback(progress.close)
        if parallel.is_first_host():
            lines = metrics_log.MetricsLog(run.folder, tally.step)
            opened.callback(lines.close)

        def log(line: metrics_log.Line) -> None:
            if parallel.is_first_host():
                lines.write(line := {**line, "learning_rate": float(rate(line["step"] - 1))})
                if callback:
                    callback(line)

        def evaluate(state: State) -> dict[str, float]:
            found, headline = (
                examiner.score(stepper.trainer, state, watched).summary(),
                examiner.headline,
            )
            progress.scored(f"{watched} {headline.replace('_', ' ')}", found[headline])
            return {f"{watched}_{name}": found[name] for name in ("accuracy", headline, "loss")}

        return loop.Loop(stepper, run.checkpoints, evaluate, log, progress).run(state, tally)


def _conclude(
    run: Run, trainer: Trainer, examiner: Examiner, state: State, tally: loop.Tally
) -> dict[str, Any]:
    dataset = examiner.dataset
    scored = examiner.score(trainer, state, dataset.scored_on)
    if not np.isfinite(scored.logits).all():
        raise loop.Diverged("A prediction", tally.step - 1)
    result = {
        **scored.summary(),
        "headline": examiner.headline,
        "scored_on": dataset.scored_on,
        "num_train": len(dataset.train),
        "num_eval": len(scored.labels),
        "num_left_out": int(np.sum(scored.groups == scores.SEEN)),
        "num_groups": len(np.unique(scored.counted.groups)),
        "class_names": list(dataset.class_names),
        "train_counts": np.bincount(
            dataset.train.labels, minlength=len(dataset.class_names)
        ).tolist(),
        "steps": tally.step,
        "parameters": sum(x.size for x in jax.tree.leaves(state.weights["params"])),
        "weights_sha256": checkpoints.sha256(checkpoints.flatten(state.averaged)),
        "seconds": round(tally.seconds, 2),
        "flops": tally.images_seen * training_flops_per_image(trainer.recipe.classifier),
    }
    parallel.on_first_host(lambda: run.conclude(scored, result))
    return result
