"""Scores a finished run, on its own held-out images or on others."""

import contextlib
import logging
from pathlib import Path
from typing import Any

import numpy as np

from randms.train_lib import data, scores
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.measures import measures
from randms.train_lib.inference.promises import Promise
from randms.train_lib.paired import leads
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.verdict import no_score

logger = logging.getLogger(__name__)


def evaluate(
    workdir: str | Path,
    source: str | Path | None = None,
    *,
    catch: tuple[str, float] | None = None,
    max_error: float | None = None,
) -> dict[str, Any]:
    """The `measures` of the run's model on `source`, or else on the images of its final score.

    Images that the run trained on are left out. `catch` and `max_error` are as for `Predictor`,
    and add "decision": what that threshold gives on these images.
    """
    run = Run(Path(workdir))
    decision, names = Promise(catch, max_error).decision(run), run.manifest.class_names
    if source is None:
        scored, scored_on = run.scored(), run.result["scored_on"]
    else:
        scored_on, split, seen = images_to_score([run], str(source), names)
        scored = _scored(run, split, seen, str(source))
        with contextlib.suppress(OSError):  # For the report, unless the folder is read-only.
            about = {"source": str(source), "files": split.files}
            run.keep_derived("evaluated", scored._asdict() | about)
    if not len(labels := scored.counted.labels):
        raise UsageError(f"{no_score(run)} Give evaluate other labelled images, with --data.")
    found = measures(scored, names, run.folds if source is None else 0)
    if decision:
        in_words = {"text": decision.describe(scored, names)}
        found["decision"] = decision._asdict() | decision.measures(scored) | in_words
    return {"scored_on": scored_on, "headline": scores.headline(run.train_labels, labels), **found}


def compare(
    workdir: str | Path, other: str | Path, source: str | Path | None = None
) -> dict[str, Any]:
    """The first run's accuracy less the other's, on images that neither trained on.

    Without a `source`, they are from the first run's data as it is now.
    """
    runs = Run(Path(workdir)), Run(Path(other))
    names = [*dict.fromkeys(name for run in runs for name in run.manifest.class_names)]
    source = str(source or runs[0].labelled_now()[0])
    # Each may prepare and group the images in its own way.
    loaded = [images_to_score([run, *runs], source, names) for run in runs]
    answers, scored_on, seen = [], loaded[0][0], loaded[0][2] | loaded[1][2]
    for run, (_, split, _) in zip(runs, loaded, strict=True):
        own = _scored(run, split, seen, source).logits.argmax(1)
        answers.append(np.array([names.index(name) for name in run.manifest.class_names])[own])
    scored = scores.Scored(
        np.zeros((len(split), len(names))), split.labels, _groups(split, seen, source)
    )
    right = np.array(answers) == split.labels
    (lead,) = leads(np.array([[scored.by_group(each)] for each in right]))
    paths = data.paths(source, split)
    return {
        "scored_on": scored_on,
        "num_eval": int(np.sum(~seen)),
        "accuracy": float(right[0, ~seen].mean()),
        "other_accuracy": float(right[1, ~seen].mean()),
        "difference": lead.mean,
        "difference_interval": [lead.low, lead.high],
        "changed": [
            {
                "path": paths[i],
                "label": names[split.labels[i]],
                "predicted": names[answers[0][i]],
                "other_predicted": names[answers[1][i]],
            }
            for i in np.flatnonzero(~seen & (answers[0] != answers[1]))
        ],
    }


def images_to_score(runs: list[Run], source: str, names: Any) -> tuple[str, data.Split, np.ndarray]:
    """A source's split as the first run prepares it: its name, it, and what any run trained on."""
    first, *_ = runs
    first.check_complete()
    group, others = first.settings.data["group"], first.unusual_class
    name, split = data.load_for_scoring(
        source, first.manifest.preprocessing, names, group=group, others=others
    )
    # A benchmark's own test split is scored as it was published, as it is in training.
    is_published = data.is_named(source) and name != "train"
    seen = np.zeros(len(split), bool)
    for run in dict.fromkeys(runs):
        if not (is_published and source == run.settings.data["source"]):
            seen |= _trained_on(run, split)
    who = "The run" if len(runs) == 1 else "One run or the other"
    if seen.all():
        raise UsageError(
            f"{who} trained on all {len(split)} images of {source}, or on their copies or groups, "
            "so none is left to score. Give other images with --data."
        )
    if seen.any() and len(runs) == 1:
        logger.info(
            f"Leaving out {seen.sum()} of {len(split)} images: those that it trained on, their "
            "copies and their data.group."
        )
    return "all" if name == "train" else name, split, seen


def _scored(run: Run, split: data.Split, seen: np.ndarray, source: str) -> scores.Scored:
    from randms.train_lib.inference.model import load_model  # A stored score needs no JAX.

    logits = np.zeros((len(split), len(run.manifest.class_names)), np.float32)
    logits[~seen] = load_model(run.folder).logits(split.take(~seen))
    return scores.Scored(logits, split.labels, _groups(split, seen, source))


def _groups(split: data.Split, seen: np.ndarray, source: str) -> np.ndarray:
    return np.where(
        seen, scores.SEEN, np.arange(len(split)) if data.is_named(source) else split.groups
    )


def _trained_on(run: Run, split: data.Split) -> np.ndarray:
    try:
        return data.recognise(split, run.trained_on())
    except UsageError as error:
        if run.manifest.version >= 3:
            raise
        logger.warning(
            "This run kept no record of its images, and they cannot be read again as it read "
            "them, so any that it trained on count in this score. %s",
            error,
        )
        return np.zeros(len(split), bool)
