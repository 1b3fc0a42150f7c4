"""From a name, a folder, a CSV or an .npz to splits of uint8 images."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
