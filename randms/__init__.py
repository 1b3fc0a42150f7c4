"""Image augmentation for few labelled images, as pure functions of a PRNG key.

augment = randms.randmsaugment()
images, labels = jax.jit(augment)(key, images, labels)
"""

import lazy_loader

__version__ = "0.4.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
