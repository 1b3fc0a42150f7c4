# What `__init__.py` offers. Each name is imported when it is first used.

from .evaluation import compare, evaluate
from .exporting import export
from .predictor import Prediction, Predictor

__all__ = ["Prediction", "Predictor", "compare", "evaluate", "export"]
