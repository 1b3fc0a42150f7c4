"""Image augmentation for few labelled images, as pure functions of a PRNG key.

augment = randms.randmsaugment()
images, labels = jax.jit(augment)(key, images, labels)
"""

from randms import measures, objectives, ops, sharding
from randms.augmentation import Augmentation, Draws, Example, Mixer, Pair, Scope, Transform
from randms.combinators import both_apart, both_same, chain, maybe, none, one_of, per_step, row
from randms.erasers import cutout, random_erasing
from randms.losses import corrected_cross_entropy
from randms.magnitudes import randaugment, trivialaugment
from randms.masks import blend, box, mask_mixer
from randms.method import Method, Network, Prediction, Variables, as_method
from randms.methods.augmix import augmix, augmix_view
from randms.methods.automix import automix
from randms.methods.ctaugment import ctaugment
from randms.methods.features import manifold_mixup, moex
from randms.methods.puzzlemix import puzzlemix
from randms.mixers import cutmix, mixup, resizemix
from randms.pairings import ft_ip, ft_rp, ip_rp, randmsaugment, randmsaugment_minus
from randms.patterns import fmix, gmix, gridmix, hmix, saliencymix
from randms.policies import preset_randaugment
from randms.sampling import symmetric_beta
from randms.transforms import basic, contrast

__version__ = "0.2.0"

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
    "augmix",
    "augmix_view",
    "automix",
    "basic",
    "blend",
    "both_apart",
    "both_same",
    "box",
    "chain",
    "contrast",
    "corrected_cross_entropy",
    "ctaugment",
    "cutmix",
    "cutout",
    "fmix",
    "ft_ip",
    "ft_rp",
    "gmix",
    "gridmix",
    "hmix",
    "ip_rp",
    "manifold_mixup",
    "mask_mixer",
    "maybe",
    "measures",
    "mixup",
    "moex",
    "none",
    "objectives",
    "one_of",
    "ops",
    "per_step",
    "preset_randaugment",
    "puzzlemix",
    "randaugment",
    "randmsaugment",
    "randmsaugment_minus",
    "random_erasing",
    "resizemix",
    "row",
    "saliencymix",
    "sharding",
    "symmetric_beta",
    "trivialaugment",
]
