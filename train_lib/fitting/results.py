"""From a fitted model to what a finished run holds."""

import jax
import numpy as np

from randms.train_lib import data, scores
from randms.train_lib.config import Settings
from randms.train_lib.fitting.fit import fold_count
from randms.train_lib.inference.model import Model
from randms.train_lib.runs import weight_files
from randms.train_lib.runs.folder import Outcome
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.loop import Diverged


def outcome(model: Model, settings: Settings, dataset: data.Dataset) -> Outcome:
    history, names = model.history, dataset.class_names
    held_out = dataset.splits.keys() - {"train"}
    others = {x: dataset.scored(x, model.logits(dataset.splits[x])) for x in sorted(held_out)}
    if (folded := history.out_of_fold) is not None:
        others["folds"] = folded._replace(logits=folded.logits / model.temperature)
    if not all(np.isfinite(each.logits).all() for each in others.values()):
        raise Diverged("A prediction", history.steps - 1)
    scored, arrays = others.pop(dataset.scored_on), model.arrays()
    headline = scores.headline(dataset.train.labels, scored.counted.labels)
    folds = fold_count(settings, dataset)
    result = {
        **scored.summary(),
        **scored.intervals(folds if dataset.scored_on == "folds" else 0),
        "headline": headline,
        "scored_on": dataset.scored_on,
        **{f"{name}_{headline}": each.summary()[headline] for name, each in others.items()},
        **({"folds": folds} if folds else {}),
        **history.metrics,
        "temperature": model.temperature,
        "num_train": len(dataset.train),
        **({"num_unlabelled": len(dataset.unlabelled)} if dataset.unlabelled else {}),
        "num_eval": int(np.sum(scored.groups != scores.UNSCORED)),
        "num_left_out": int(np.sum(scored.groups == scores.SEEN)),
        "num_groups": len(np.unique(scored.counted.groups)),
        "class_names": list(names),
        "train_counts": np.bincount(dataset.train.labels, minlength=len(names)).tolist(),
        "shrunk_by": data.shrinkage(dataset.train),
        "steps": history.steps,
        "parameters": sum(x.size for x in jax.tree.leaves(model.backbone.whole["params"])),
        "weights_sha256": weight_files.sha256(arrays),
        "seconds": round(history.seconds, 2),
        "flops": history.images_seen * training_flops_per_image(model.classifier),
    }
    # A user's images may not be at hand later. A published set's will be.
    is_kept = jax.process_count() == 1 and not data.is_named(settings.data["source"])
    derived = {"familiar": model.distribution(dataset.train)._asdict()} if is_kept else {}
    if history.calibration and dataset.scored_on == "test":
        derived["calibration"] = history.calibration._asdict()
    return Outcome(arrays, scored, result, derived)
