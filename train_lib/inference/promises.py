"""The threshold that a user asks a finished run for."""

from typing import NamedTuple

from randms.train_lib.errors import UsageError
from randms.train_lib.features import decisions
from randms.train_lib.features.decisions import Decision
from randms.train_lib.runs.folder import Run


class Promise(NamedTuple):
    catch: tuple[str, float] | None = None  # A class, and the share of it to find.
    max_error: float | None = None  # Among the answers that are not "unsure".

    def decision(self, run: Run) -> Decision | None:
        """Set on validation or out-of-fold answers, and never on a test set."""
        if self.catch is None and self.max_error is None:
            return None
        if self.catch is not None and self.max_error is not None:
            raise UsageError("Give --catch or --max-error, and not both.")
        if (scored := run.calibration()) is None or not len(scored.counted.labels):
            advice = "" if run.settings.train.teacher else ", or with --config.data.folds=5"
            raise UsageError(
                "A threshold is set on answers for validation or out-of-fold images, and this run "
                f"has stored none. Train it with a validation split{advice}."
            )
        if self.catch:
            return decisions.catching(scored, run.manifest.class_names, *self.catch)
        return decisions.within_error(scored, run.manifest.class_names, self.max_error or 0)
