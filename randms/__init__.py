"""Image augmentation for few labelled images, as pure functions of a PRNG key.

augment = randms.randmsaugment()
images, labels = jax.jit(augment)(key, images, labels)
"""

from randms import objectives, ops, sharding
from randms.augmentation import Augmentation, Draws, Example, Mixer, Pair, Scope, Transform
from randms.combinators import both_apart, both_same, chain, maybe, none, one_of, per_step, row
from randms.losses import corrected_cross_entropy
from randms.masks import blend, box, mask_mixer
from randms.method import Method, Network, Prediction, Variables, as_method
from randms.mixers import cutmix, mixup, resizemix
from randms.pairings import ft_ip, ft_rp, ip_rp, randmsaugment, randmsaugment_minus
from randms.policies import preset_randaugment
from randms.sampling import symmetric_beta
from randms.transforms import basic, contrast

__all__ = [
    "Augmentation",
    "Draws",
    "Example",
    "Method",
    "Mixer",
    "Network",
    "Pair",
    "Prediction",
    "Scope",
    "Transform",
    "Variables",
    "as_method",
    "basic",
    "blend",
    "both_apart",
    "both_same",
    "box",
    "chain",
    "contrast",
    "corrected_cross_entropy",
    "cutmix",
    "ft_ip",
    "ft_rp",
    "ip_rp",
    "mask_mixer",
    "maybe",
    "mixup",
    "none",
    "objectives",
    "one_of",
    "ops",
    "per_step",
    "preset_randaugment",
    "randmsaugment",
    "randmsaugment_minus",
    "resizemix",
    "row",
    "sharding",
    "symmetric_beta",
]
