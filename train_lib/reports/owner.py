"""What the owner of one run wants to know: how good it is, where it fails, and what to do next."""

import contextlib
import logging
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from randms.train_lib import scores
from randms.train_lib.data import Picture
from randms.train_lib.errors import RandmsError, UsageError
from randms.train_lib.inference.measures import measures
from randms.train_lib.inference.promises import Promise
from randms.train_lib.reports import confusion, galleries
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.verdict import score_in_words, verdict

logger = logging.getLogger(__name__)

MOST_CLASSES_NAMED = 25  # Past this, the commonest mistakes stand for the confusion matrix.
BANDS = {"0.99 or more": 0.99, "0.9 to 0.99": 0.9, "0.7 to 0.9": 0.7, "0.5 to 0.7": 0.5, "less": 0}
WIDE = 0.2  # An interval.


def findings(run: Run, *, images: bool, heatmaps: bool) -> dict[str, Any]:
    """The values of `run.html`."""

    def part(
        title: str,
        scored: scores.Scored,
        folds: int,
        read: Callable[[], Sequence[tuple[Picture, str]]],
    ) -> dict[str, Any]:
        found, mistakes = measures(scored, run.manifest.class_names, folds), []
        try:
            mistakes = galleries.mistakes(run, scored, read(), heatmaps=heatmaps) if images else []
        except RandmsError as error:
            logger.warning("The report leaves out the mistakes' images: %s", error)
        return {
            "title": title,
            "summary": "",
            "measures": found,
            "bands": _bands(scored.counted),
            "commonest": confusion.commonest(scored.confusion_matrix(), 10),
            "mistakes": mistakes,
            "is_out_of_fold": bool(folds),
        }

    def own_images() -> list[tuple[Picture, str]]:
        split = run.dataset().held_out(run.result["scored_on"])
        return [(split.original(row), name) for row, name in enumerate(split.names)]

    parts = []
    if len(run.scored().counted.labels):
        title = f"On its {run.result['scored_on'].replace('folds', 'out-of-fold')} images"
        parts.append(part(title, run.scored(), run.folds, own_images))
    if stored := run.derived("evaluated"):
        scored = scores.Scored(*(stored[name] for name in scores.Scored._fields))
        files = [(Path(file), Path(file).name) for file in stored["files"] if file]
        headline = scores.headline(run.train_labels, scored.counted.labels)
        summary = {"summary": score_in_words(scored, headline, "new")}
        parts.append(part(f"On {stored['source']}", scored, 0, lambda: files) | summary)
    return {
        "verdict": verdict(run),
        "advice": _advice(run, parts[-1] if parts else None),
        "parts": parts,
        "most_named": MOST_CLASSES_NAMED,
    }


def _bands(counted: scores.Scored) -> list[tuple[str, int, float]]:
    """For each range of confidence that has answers: how many, and the share that is right."""
    confidence = scores.softmax(counted.logits.astype(float)).max(1)
    bands = np.select([confidence >= least for least in BANDS.values()], [*BANDS], "")
    members = ((name, bands == name) for name in BANDS)
    return [(name, rows.sum(), counted.right[rows].mean()) for name, rows in members if rows.any()]


def _advice(run: Run, part: dict[str, Any] | None) -> list[tuple[str, str]]:
    """Sentences, each perhaps with a command."""
    names, workdir, advice = run.manifest.class_names, shlex.quote(f"--workdir={run.folder}"), []
    found = part["measures"] if part else {}
    if not found or np.diff(found["accuracy_interval"]) > WIDE:
        text = "To know better how good it is, score it on more labelled images."
        advice.append((text, f"randms evaluate {workdir} --data=more_labelled_photos"))
    if part and part["commonest"]:
        true, said, count = part["commonest"][0]
        text = (
            f"Its commonest mistake is to take “{names[true]}” for “{names[said]}” ({count} of "
            f"{found['classes'][true]['images']} images). Label more photos. This picks which:"
        )
        advice.append((text, f"randms suggest {workdir} --count=20 unlabelled_photos"))
        if not run.derived("review"):
            advice.append(
                ("A few wrong labels cost much. Look for them.", f"randms review {workdir}")
            )
    if not run.settings.model.options.get("weights"):
        advice.append(("With few photos, --config=finetune is usually far more accurate.", ""))
    elif not run.settings.model.partner and found.get("accuracy", 0) < 0.95:
        advice.append(("--config=finetune:best is usually more accurate, and slower.", ""))
    with contextlib.suppress(UsageError):  # Too few held-out images for a threshold.
        if found.get("curves") and Promise((rare := found["curves"]["positive"], 0.9)).decision(
            run
        ):
            text = f"If a missed “{rare}” costs more than a false alarm, set the share to find."
            advice.append((text, f"randms evaluate {workdir} {shlex.quote(f'--catch={rare}:0.9')}"))
    return [*advice, ("To use it:", f"randms predict {workdir} new_photos")]
