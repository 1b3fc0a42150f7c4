"""Better labels and more of them: which to check, and which images to label next."""

from randms.train_lib.labelling.reviewing import Finding, review
from randms.train_lib.labelling.suggesting import Suggestion, suggest

__all__ = ["Finding", "Suggestion", "review", "suggest"]
