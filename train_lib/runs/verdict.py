"""A finished run's score in words, for the terminal and the report alike."""

import numpy as np

from randms.train_lib import scores
from randms.train_lib.data.readers.files import some
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import SEEN, Scored

MUCH_SHRUNK = 3


def no_score(run: Run) -> str:
    if run.unusual_class > 0:
        return "There is no score without unusual images. It should pass about 95% of usual ones."
    if run.settings.train.teacher:
        reason = "There is no score, since its teacher was trained on all the labelled images."
        if (share := run.result.get("teacher_agreement")) is None:
            return reason
        low, high = scores.wilson(share, count := run.result["num_agreement"])
        return (
            f"{reason} On {count} unlabelled images that it did not train on, it agrees with its "
            f"teacher on {share:.0%} (95% interval {low:.0%} to {high:.0%})."
        )
    return "There is no score, since no class has two different images."


def score_in_words(scored: Scored, measure: str, kind: str, folds: int = 0) -> str:
    low, high = scored.intervals(folds)[f"{measure}_interval"] or (0, 1)
    images, groups = len(scored.counted.groups), len(np.unique(scored.counted.groups))
    in_groups = f" in {groups} groups" if groups < images else ""
    return (
        f"{measure.replace('_', ' ').capitalize()} {scored.summary()[measure]:.2%} (95% interval "
        f"{low:.1%} to {high:.1%}) on {images} {kind} images{in_groups}."
    )


def verdict(run: Run) -> list[str]:
    """Sentences: the score with its interval, what it is a score of, and any reason to doubt it."""
    scored, result = run.scored(), run.result
    if not len(labels := scored.counted.labels):
        return [no_score(run)]
    headline = scores.headline(run.train_labels, labels)
    kind = result["scored_on"].replace("folds", "out-of-fold")
    sentences = [score_in_words(scored, headline, kind, run.folds)]
    low, _ = scored.intervals(run.folds)[f"{headline}_interval"] or (0, 1)
    if run.folds:
        is_shorter = result.get("folds_share", 1) < 1 - 1.01 / run.folds
        shorter = " and for fewer steps" if is_shorter else ""
        sentences.append(
            f"Each was scored by a model that was fitted in the same way, without 1/{run.folds} of "
            f"the images{shorter}. The saved model has them all, and is likely a little better."
        )
    if left_out := np.sum(scored.groups == SEEN):
        sentences.append(
            f"{left_out} more are left out, as they duplicate a training image or share its group."
        )
    if len(scored.absent):
        listed = some([repr(run.manifest.class_names[i]) for i in scored.absent], most=5)
        sentences.append(f"No image of {listed} was scored, so this says nothing about those.")
    counts = np.bincount(labels)
    chance = counts.max() / counts.sum() if headline == "accuracy" else 1 / len(counts)
    if low <= chance < 1:
        sentences.append(f"That is not clearly better than chance, which is {chance:.0%}.")
        if (shrunk := result.get("shrunk_by", 1)) >= MUCH_SHRUNK:
            sentences.append(
                f"The photos were shrunk {shrunk:.0f} times, which hides small details. If those "
                "decide the class, crop the photos to them or raise data.image_size."
            )
    return sentences
