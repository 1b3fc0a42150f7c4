"""Using a trained run: predictions, scores, and a model that needs none of this package."""

from randms.train_lib.inference.evaluation import evaluate
from randms.train_lib.inference.exporting import export
from randms.train_lib.inference.predictor import Prediction, Predictor

__all__ = ["Prediction", "Predictor", "evaluate", "export"]
