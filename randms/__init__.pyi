# What `__init__.py` offers. Each name is imported when it is first used.

from . import measures, objectives, ops, sharding
from .core.augmentation import Augmentation, Draws, Mixer, Scope, Transform, unmoved
from .core.combinators import both_apart, both_same, chain, maybe, none, one_of, per_step, row
from .core.examples import Example, Pair
from .core.method import Method, Network, Prediction, Variables, as_method
from .core.networks import FunctionNetwork
from .core.sampling import symmetric_beta
from .methods.augmix import augmix, augmix_view
from .methods.automix import automix
from .methods.ctaugment import ctaugment
from .methods.manifold_mixup import manifold_mixup
from .methods.moex import moex
from .methods.puzzlemix import puzzlemix
from .methods.randblend import paced, randblend
from .mixers.blend import blend, mask_mixer
from .mixers.cutmix import cutmix
from .mixers.fmix import fmix
from .mixers.gridmix import gridmix
from .mixers.hmix import gmix, hmix
from .mixers.mixup import mixup
from .mixers.randmsaugment import ft_ip, ft_rp, ip_rp, randmsaugment, randmsaugment_minus
from .mixers.resizemix import resizemix
from .mixers.saliencymix import saliencymix
from .objectives.mixloss import corrected_cross_entropy
from .ops.boxes import box
from .transforms.autoaugment import autoaugment
from .transforms.basic import basic, quarter_turn
from .transforms.contrast import contrast
from .transforms.erasing import cutout, random_erasing
from .transforms.jitter import color_jitter, gaussian_blur, random_grayscale
from .transforms.preset_randaugment import preset_randaugment
from .transforms.randaugment import randaugment, trivialaugment
from .transforms.resized_crop import random_resized_crop

__version__: str

__all__ = [
    "Augmentation",
    "Draws",
    "Example",
    "FunctionNetwork",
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
    "autoaugment",
    "automix",
    "basic",
    "blend",
    "both_apart",
    "both_same",
    "box",
    "chain",
    "color_jitter",
    "contrast",
    "corrected_cross_entropy",
    "ctaugment",
    "cutmix",
    "cutout",
    "fmix",
    "ft_ip",
    "ft_rp",
    "gaussian_blur",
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
    "quarter_turn",
    "randaugment",
    "randblend",
    "randmsaugment",
    "randmsaugment_minus",
    "random_erasing",
    "random_grayscale",
    "random_resized_crop",
    "resizemix",
    "row",
    "saliencymix",
    "sharding",
    "symmetric_beta",
    "trivialaugment",
    "unmoved",
]
