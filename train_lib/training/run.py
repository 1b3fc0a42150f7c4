"""One run, from a config to `result.json`."""

import contextlib
import io
import logging
from pathlib import Path
from typing import Any

import jax
import numpy as np

from randms.train_lib import data, outputs, parallel
from randms.train_lib.config import Settings, resolve
from randms.train_lib.config.files import Config
from randms.train_lib.runs import checkpoints, manifest, metrics_log
from randms.train_lib.scores import summarise
from randms.train_lib.training import loop
from randms.train_lib.training.feed import Feed
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.optimizers import schedule
from randms.train_lib.training.progress import Progress
from randms.train_lib.training.step import State
from randms.train_lib.training.trainer import Trainer, trainer_for

logger = logging.getLogger(__name__)

RESULT = "result.json"
LOGITS = "logits.npz"


def train_and_evaluate(config: Config, workdir: str | Path) -> dict[str, Any]:
    """Trains in `workdir`, from its checkpoint if it has one, and returns the result."""
    settings, workdir = resolve(config), Path(workdir)
    dataset = data.load(**settings.data)
    trainer = trainer_for(settings, dataset.preprocessing, len(dataset.class_names))
    if not (workdir / manifest.FILE).exists():
        trainer.pretrained()  # If they cannot be had, no folder is left bound to these settings.
    with contextlib.ExitStack() as held:
        parallel.on_first_host(lambda: held.enter_context(outputs.claim(workdir, manifest.FILE)))
        parallel.on_first_host(lambda: manifest.write_or_check(workdir, settings, dataset))
        if (workdir / RESULT).exists():
            logger.info("The run in %s is already complete.", workdir)
            return outputs.read_json(workdir / RESULT)
        state, tally = _train(trainer, settings, dataset, workdir)
        return _conclude(trainer, settings, dataset, workdir, state, tally)


def read_logits(workdir: Path) -> tuple[np.ndarray, np.ndarray]:
    """A complete run's logits on its scored split, and the labels."""
    with np.load(workdir / LOGITS) as stored:
        return stored["logits"], stored["labels"]


def _train(
    trainer: Trainer, settings: Settings, dataset: data.Dataset, workdir: Path
) -> tuple[State, loop.Tally]:
    train, key = settings.train, parallel.seed_key(settings.seed)
    store = checkpoints.Checkpoints(workdir / "checkpoints")
    state, tally = loop.restore(trainer, key, store)
    watched, rate = dataset.watched_on, schedule(train)
    logger.info(
        "Training %s with %s and the %s objective, on %d %s device(s), in %s.",
        *(settings.model.name, settings.augment.name, settings.objective.name),
        *(jax.device_count(), jax.default_backend(), workdir),
    )

    with contextlib.ExitStack() as opened:
        progress = opened.enter_context(contextlib.closing(Progress(tally.step, train.steps)))
        if parallel.is_first_host():
            lines = metrics_log.MetricsLog(workdir, tally.step)
            opened.callback(lines.close)

        def log(line: metrics_log.Line) -> None:
            if parallel.is_first_host():
                lines.write({**line, "learning_rate": float(rate(line["step"] - 1))})

        def evaluate(state: State) -> dict[str, float]:
            split = dataset.splits[watched]
            scores = summarise(trainer.score(state.average, split, train.batch_size), split.labels)
            progress.scored(watched, scores["accuracy"])
            return {f"{watched}_{name}": scores[name] for name in ("accuracy", "loss")}

        feed = Feed(dataset.train, settings)
        runner = loop.Loop(trainer, train, key, feed, store, evaluate, log, progress)
        return runner.run(state, tally), tally


def _conclude(
    trainer: Trainer,
    settings: Settings,
    dataset: data.Dataset,
    workdir: Path,
    state: State,
    tally: loop.Tally,
) -> dict[str, Any]:
    """Scores the averaged weights. `result.json` comes last, since it marks the run complete."""
    split = dataset.splits[dataset.scored_on]
    logits = trainer.score(state.average, split, settings.train.batch_size)
    if not np.isfinite(logits).all():
        raise loop.Diverged("A prediction", tally.step - 1)
    result = {
        **summarise(logits, split.labels),
        "scored_on": dataset.scored_on,
        "num_train": len(dataset.train),
        "num_eval": len(split),
        "class_names": list(dataset.class_names),
        "train_counts": np.bincount(dataset.train.labels, minlength=logits.shape[1]).tolist(),
        "steps": tally.step,
        "parameters": sum(x.size for x in jax.tree.leaves(state.weights["params"])),
        "weights_sha256": checkpoints.sha256(checkpoints.flatten(state.average)),
        "seconds": round(tally.seconds, 2),
        "flops": tally.images_seen * training_flops_per_image(trainer.recipe.classifier),
    }

    def write() -> None:
        np.savez_compressed(buffer := io.BytesIO(), logits=logits, labels=split.labels)
        outputs.write_whole(workdir / LOGITS, buffer.getvalue())
        outputs.write_json(workdir / RESULT, result)

    parallel.on_first_host(write)
    return result
