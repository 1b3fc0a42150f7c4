"""What every stage of `fit` is given."""

import dataclasses
from typing import NamedTuple

from randms.train_lib.config import Settings
from randms.train_lib.data import Dataset
from randms.train_lib.fitting.store import Store
from randms.train_lib.inference.model import Model
from randms.train_lib.training.programs import Programs
from randms.train_lib.training.progress import Progress
from randms.train_lib.training.trainer import Trainer


class Job(NamedTuple):
    settings: Settings
    dataset: Dataset
    store: Store
    programs: Programs
    start: Model  # Before the first stage.
    progress: Progress

    @property
    def trainer(self) -> Trainer:
        return self.programs.trainer(self.settings, self.dataset)


def with_cost(model: Model, images_seen: int, seconds: float) -> Model:
    history = model.history._replace(
        images_seen=model.history.images_seen + int(images_seen),
        seconds=model.history.seconds + float(seconds),
    )
    return dataclasses.replace(model, history=history)
