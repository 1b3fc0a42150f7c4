"""Using a trained run: predictions, scores, and a model that needs none of this package."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
