"""One run, from a config to `result.json`."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from randms.train_lib import parallel, scores
from randms.train_lib.config import Config
from randms.train_lib.inference.classifier import Weights
from randms.train_lib.inference.probe import Probe
from randms.train_lib.runs import matching, metrics_log
from randms.train_lib.runs.folder import Run
from randms.train_lib.training import cluster, folds, loop, settling, starting
from randms.train_lib.training.concluding import conclude
from randms.train_lib.training.examiner import Examiner
from randms.train_lib.training.probing import Start
from randms.train_lib.training.progress import Progress
from randms.train_lib.training.step import State
from randms.train_lib.training.trainer import trainer_for
from randms.train_lib.training.updates import schedule

logger = logging.getLogger(__name__)

MOST_PROBED = 200  # Images, so that the probe's score takes seconds.

Callback = Callable[[dict[str, Any]], object]


def train_and_evaluate(
    config: Config, workdir: str | Path, *, callback: Callback | None = None
) -> dict[str, Any]:
    """Trains in `workdir`, from its checkpoint if it has one, and returns the result.

    `callback` gets each line of `metrics.jsonl` as it is written, on the first host.
    """
    run = Run(Path(workdir))
    manifest, dataset = settling.settle(settling.ask(config, run=run), run)
    settings, earlier = manifest.settings, starting.earlier_images(manifest.settings, run)
    examiner = Examiner(settings, dataset, earlier)
    trainer = trainer_for(settings, dataset.preprocessing, dataset.class_names)
    start = Start(trainer, dataset.train, settings.train.probe, run if run.is_bound else None)
    if not run.is_bound:  # What cannot be done is refused before the folder is made.
        start.check()
        folds.deal(dataset.train, dataset.folds or 1, 0)

    def bind() -> None:
        if (now := Run(run.folder)).is_bound:  # As it is under the lock.
            matching.check_same(run.folder, now.manifest, manifest)
            now.follow_data(manifest)
        else:
            run.begin(manifest, dataset, earlier)
            if dataset.folds:
                start.keep_in(run)

    with contextlib.ExitStack() as held:
        parallel.on_first_host(lambda: held.enter_context(run.claim()))
        parallel.on_first_host(bind)
        if run.is_complete:
            logger.info("The run in %s is already complete.", workdir)
            return run.result
        settling.announce(manifest)
        cluster.warn_of_idle_gpu()
        stepper = loop.Stepper(trainer, settings, dataset.train, dataset.unlabelled)
        state, tally = loop.restore(stepper, run.checkpoints, lambda: _begin(start, examiner))
        state = _train(run, stepper, examiner, state, tally, callback)
        return conclude(Run(run.folder), trainer, examiner, start, state, tally)


def _begin(start: Start, examiner: Examiner) -> Weights:
    dataset = examiner.dataset
    weights = start.weights(dataset.train)
    if start.views and dataset.watched_on:
        split = dataset.splits[dataset.watched_on]
        some = split.take(examiner.counts(dataset.watched_on)).evenly(MOST_PROBED)
        logits = Probe(**weights["params"]["head"])(start.describe(some).features)
        _log_probe(scores.Scored(logits, some.labels, some.groups), dataset.watched_on, examiner)
    elif start.views and examiner.counts("folds").all():
        _log_probe(start.out_of_fold(), "training", examiner)
    return weights


def _log_probe(scored: scores.Scored, name: str, examiner: Examiner) -> None:
    logger.info(
        "A linear probe has %s %.1f%% on %d %s images that it did not see. Tuning starts from it.",
        *(examiner.headline.replace("_", " "), 100 * scored.summary()[examiner.headline]),
        *(len(scored.labels), name),
    )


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
            if not watched:
                return {}
            found, headline = (
                examiner.score(stepper.trainer, state, watched).summary(),
                examiner.headline,
            )
            progress.scored(f"{watched} {headline.replace('_', ' ')}", found[headline])
            return {f"{watched}_{name}": found[name] for name in ("accuracy", headline, "loss")}

        return loop.Loop(stepper, run.checkpoints, evaluate, log, progress).run(state, tally)
