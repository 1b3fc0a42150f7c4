# What `__init__.py` offers. Each name is imported when it is first used.

from .fitting.estimator import ImageClassifier
from .fitting.fit import fit
from .fitting.frozen import ZeroShotPredictor
from .fitting.resolving import ask, resolve
from .sweeps.running import sweep

__all__ = ["ImageClassifier", "ZeroShotPredictor", "ask", "fit", "resolve", "sweep"]
