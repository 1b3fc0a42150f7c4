"""Image augmentation for few labelled images, as pure functions of a PRNG key.

augment = randms.randmsaugment()
images, labels = jax.jit(augment)(key, images, labels)
"""

from randms import measures, objectives, ops, sharding
from randms.core.augmentation import Augmentation, Draws, Example, Mixer, Pair, Scope, Transform
from randms.core.combinators import both_apart, both_same, chain, maybe, none, one_of, per_step, row
from randms.core.method import Method, Network, Prediction, Variables, as_method
from randms.core.sampling import symmetric_beta
from randms.methods.augmix import augmix, augmix_view
from randms.methods.automix import automix
from randms.methods.ctaugment import ctaugment
from randms.methods.manifold_mixup import manifold_mixup
from randms.methods.moex import moex
from randms.methods.puzzlemix import puzzlemix
from randms.methods.randblend import paced, randblend
from randms.mixers.blend import blend, mask_mixer
from randms.mixers.cutmix import cutmix
from randms.mixers.fmix import fmix
from randms.mixers.gridmix import gridmix
from randms.mixers.hmix import gmix, hmix
from randms.mixers.mixup import mixup
from randms.mixers.randmsaugment import ft_ip, ft_rp, ip_rp, randmsaugment, randmsaugment_minus
from randms.mixers.resizemix import resizemix
from randms.mixers.saliencymix import saliencymix
from randms.objectives.mixloss import corrected_cross_entropy
from randms.ops.boxes import box
from randms.transforms.basic import basic
from randms.transforms.contrast import contrast
from randms.transforms.erasing import cutout, random_erasing
from randms.transforms.preset_randaugment import preset_randaugment
from randms.transforms.randaugment import randaugment, trivialaugment
from randms.transforms.resized_crop import random_resized_crop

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
    "paced",
    "per_step",
    "preset_randaugment",
    "puzzlemix",
    "randaugment",
    "randblend",
    "randmsaugment",
    "randmsaugment_minus",
    "random_erasing",
    "random_resized_crop",
    "resizemix",
    "row",
    "saliencymix",
    "sharding",
    "symmetric_beta",
    "trivialaugment",
]
