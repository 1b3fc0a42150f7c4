"""Which images count in a run's score, and by which measure it is judged."""

import numpy as np

from randms.train_lib import data, scores
from randms.train_lib.config import Settings
from randms.train_lib.errors import UsageError
from randms.train_lib.runs.folder import Identity
from randms.train_lib.training.step import State
from randms.train_lib.training.trainer import Trainer


class Examiner:
    """Scores the averaged weights on the images that the model has not seen."""

    def __init__(
        self, settings: Settings, dataset: data.Dataset, earlier: Identity | None = None
    ) -> None:
        self.dataset, self._settings, self._earlier = dataset, settings, earlier
        self._latest: tuple[object, scores.Scored] | None = None
        names = [*dataset.unseen, *["folds"] * bool(dataset.folds)]
        self._groups = {name: self._groups_of(name) for name in names}
        labels = dataset.train.labels, dataset.held_out(dataset.scored_on).labels
        self.headline = scores.headline(*map(np.bincount, labels))

    def score(self, trainer: Trainer, state: State, name: str) -> scores.Scored:
        """The loop's last evaluation also serves as the final score, if the split is the same."""
        if not self._latest or self._latest[0] != (name, int(state.step)):
            split, train = self.dataset.splits[name], self._settings.train
            logits = trainer.score(state.averaged, split, train.batch_size // train.accumulate)
            self._latest = (name, int(state.step)), self.mark(logits, name)
        return self._latest[1]

    def counts(self, name: str) -> np.ndarray:
        """Which of those images do."""
        return self._groups[name] != scores.SEEN

    def mark(self, logits: np.ndarray, name: str) -> scores.Scored:
        return scores.Scored(logits, self.dataset.held_out(name).labels, self._groups[name])

    def _groups_of(self, name: str) -> np.ndarray:
        split, unseen = self.dataset.held_out(name), self.dataset.unseen.get(name, True)
        if not np.any(unseen):
            raise UsageError(
                f"Every {name} image is also a training image, a copy of one, or of its group, so "
                "none is left to score. Leave that split out, and one is held out for you."
            )
        if self._earlier and not (unseen := unseen & ~data.recognise(split, self._earlier)).any():
            raise UsageError(
                "The run in model.weights was trained on every image that this one would be scored "
                "on. Add images that it has not seen, or a test split."
            )
        return np.where(unseen, split.groups, scores.SEEN)
