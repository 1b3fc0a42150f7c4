import json

import numpy as np
import pytest

from randms.train_lib import data, outputs
from randms.train_lib.config import Settings
from randms.train_lib.fitting.resolving import manifest_of
from randms.train_lib.sweeps import running
from randms.train_lib.sweeps.points import Point


def unset(request):
    usual = {"augment.flip": True, "augment.exclude": [], "train.balance": False}
    usual |= {"train.steps": 3000}
    usual |= {f"train.{name}_every": 1 for name in ("log", "eval", "checkpoint")}
    return {path: value for path, value in usual.items() if request.fields()[path] is None}


@pytest.fixture
def made_up_sweep(tmp_path):
    """Writes a sweep from `(changes, accuracy)` pairs, with no training. None is not started."""
    split = data.Split.whole(np.zeros((2, 4, 4, 1), np.uint8), np.arange(2))
    dataset = data.Dataset(
        split, None, split, ("a", "b"), data.Preprocessing((4, 4, 1), (0,), (1,))
    )

    def write(runs, *, snapshots=(0.5,), folder=tmp_path / "sweep"):
        points = [Point.of({}, changes) for changes, _ in runs]
        running.write_plan(folder, points)
        for point, (_, accuracy) in zip(points, runs, strict=True):
            if accuracy is None:
                continue
            (run := folder / point.name).mkdir()
            settings = Settings.of(point.settings.fields() | unset(point.settings))
            manifest_of(point.settings, settings, dataset).write(run / "config.json")
            split = point.settings.data["score_on"]
            lines = (
                {"step": i, "loss": 1, f"{split}_accuracy": a} for i, a in enumerate(snapshots)
            )
            (run / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
            result = {
                "accuracy": accuracy,
                "headline": "accuracy",
                "scored_on": split,
                "class_names": ["a", "b"],
            }
            size = 2 * (point.settings.data["per_class"] or 25)
            cost = {"flops": 10**9 * settings.train.steps, "seconds": 7 + point.settings.seed}
            outputs.write_json(run / "result.json", {**result, **cost, "num_train": size})
        return folder

    return write
