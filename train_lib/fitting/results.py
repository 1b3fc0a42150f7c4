"""From a fitted model to what a finished run holds."""

import jax
import numpy as np

from randms.train_lib import data, scores
from randms.train_lib.config import Settings
from randms.train_lib.fitting.fit import fold_share
from randms.train_lib.inference.model import Model
from randms.train_lib.runs import weight_files
from randms.train_lib.runs.folder import Outcome
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.loop import Diverged


def outcome(model: Model, settings: Settings, dataset: data.Dataset) -> Outcome:
    history, names, headline = model.history, dataset.class_names, dataset.headline
    logits = {name: model.logits(x) for name, x in dataset.splits.items() if name != "train"}
    if history.out_of_fold is not None:
        logits["folds"] = history.out_of_fold / model.temperature
    if not all(np.isfinite(x).all() for x in logits.values()):
        raise Diverged("A prediction", history.steps - 1)
    others = {name: dataset.scored(name, x) for name, x in logits.items()}
    scored, arrays = others.pop(dataset.scored_on), model.arrays()
    result = {
        **scored.summary(),
        "headline": headline,
        "scored_on": dataset.scored_on,
        **{f"{name}_{headline}": each.summary()[headline] for name, each in others.items()},
        **({"folds_share": fold_share(settings, dataset.folds)} if dataset.folds else {}),
        **history.metrics,
        "temperature": model.temperature,
        "num_train": len(dataset.train),
        **({"num_unlabelled": len(dataset.unlabelled)} if dataset.unlabelled else {}),
        "num_eval": len(scored.labels),
        "num_left_out": int(np.sum(scored.groups == scores.SEEN)),
        "num_groups": len(np.unique(scored.counted.groups)),
        "class_names": list(names),
        "train_counts": np.bincount(dataset.train.labels, minlength=len(names)).tolist(),
        "steps": history.steps,
        "parameters": sum(x.size for x in jax.tree.leaves(model.backbone.whole["params"])),
        "weights_sha256": weight_files.sha256(arrays),
        "seconds": round(history.seconds, 2),
        "flops": history.images_seen * training_flops_per_image(model.classifier),
    }
    # A user's images may not be at hand later. A published set's will be.
    is_kept = jax.process_count() == 1 and not data.is_named(settings.data["source"])
    derived = {"familiar": model.distribution(dataset.train)._asdict()} if is_kept else {}
    return Outcome(arrays, scored, result, derived)
