# What `__init__.py` offers. Each name is imported when it is first used.

from .fitting.estimator import ImageClassifier
from .fitting.fit import fit
from .fitting.resolving import ask, resolve

__all__ = ["ImageClassifier", "ask", "fit", "resolve"]
