"""From a run's last state to its result: cross-validated, calibrated and scored."""

from typing import Any

import jax
import numpy as np

from randms.train_lib import parallel, scores
from randms.train_lib.inference import calibration
from randms.train_lib.runs import checkpoints
from randms.train_lib.runs.folder import Run
from randms.train_lib.training import folds, loop
from randms.train_lib.training.examiner import Examiner
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.probing import KEPT, Start
from randms.train_lib.training.step import State
from randms.train_lib.training.trainer import Trainer


def conclude(
    run: Run, trainer: Trainer, examiner: Examiner, start: Start, state: State, tally: loop.Tally
) -> dict[str, Any]:
    dataset, settings = examiner.dataset, run.settings
    answers = {name: examiner.score(trainer, state, name) for name in dataset.unseen}
    images_seen, seconds = tally.images_seen, tally.seconds
    if dataset.folds:
        validated = folds.cross_validate(run, settings, dataset, start.weights)
        answers["folds"] = examiner.mark(validated.logits, "folds")
        images_seen, seconds = images_seen + validated.images_seen, seconds + validated.seconds
    if not all(np.isfinite(scored.logits).all() for scored in answers.values()):
        raise loop.Diverged("A prediction", tally.step - 1)

    temperature = settings.train.temperature
    share = round(folds.share(settings, dataset), 4) if dataset.folds else 1.0
    if run.manifest.version >= 3 and (unseen := answers.get("validation", answers.get("folds"))):
        trust = 1.0 if "validation" in answers else share**2
        temperature = calibration.temperature(unseen, temperature, trust=trust)
    scored = answers[dataset.scored_on]
    scored = scored._replace(logits=scored.logits / temperature)
    others = {name: each.summary() for name, each in answers.items() if name != dataset.scored_on}

    names, headline = dataset.class_names, examiner.headline
    result = {
        **scored.summary(),
        "headline": headline,
        "scored_on": dataset.scored_on,
        **{f"{name}_{headline}": summary[headline] for name, summary in others.items()},
        **({"folds_share": share} if dataset.folds else {}),
        "temperature": temperature,
        "num_train": len(dataset.train),
        **({"num_unlabelled": len(dataset.unlabelled)} if dataset.unlabelled else {}),
        "num_eval": len(scored.labels),
        "num_left_out": int(np.sum(scored.groups == scores.SEEN)),
        "num_groups": len(np.unique(scored.counted.groups)),
        "class_names": list(names),
        "train_counts": np.bincount(dataset.train.labels, minlength=len(names)).tolist(),
        "steps": tally.step,
        "parameters": sum(x.size for x in jax.tree.leaves(state.weights["params"])),
        "weights_sha256": checkpoints.sha256(checkpoints.flatten(state.averaged)),
        "seconds": round(seconds, 2),
        "flops": images_seen * training_flops_per_image(trainer.recipe.classifier),
    }
    parallel.on_first_host(lambda: run.conclude(scored, result))
    parallel.on_first_host(lambda: run.drop_extra(KEPT))
    return result
