"""The methods and objectives that a config can name."""

from collections.abc import Callable

from randms import (
    combinators,
    erasers,
    magnitudes,
    mixers,
    objectives,
    pairings,
    patterns,
    policies,
    transforms,
)
from randms.augmentation import Augmentation
from randms.method import Method
from randms.methods import augmix, automix, ctaugment, features, puzzlemix

METHODS: dict[str, Callable[..., Augmentation | Method]] = {
    "none": combinators.none,
    "basic": transforms.basic,
    "preset_randaugment": policies.preset_randaugment,
    "contrast": transforms.contrast,
    "mixup": mixers.mixup,
    "cutmix": mixers.cutmix,
    "resizemix": mixers.resizemix,
    "randmsaugment": pairings.randmsaugment,
    "randmsaugment_minus": pairings.randmsaugment_minus,
    "ft_ip": pairings.ft_ip,
    "ft_rp": pairings.ft_rp,
    "ip_rp": pairings.ip_rp,
    "randaugment": magnitudes.randaugment,
    "trivialaugment": magnitudes.trivialaugment,
    "cutout": erasers.cutout,
    "random_erasing": erasers.random_erasing,
    "hmix": patterns.hmix,
    "gmix": patterns.gmix,
    "fmix": patterns.fmix,
    "gridmix": patterns.gridmix,
    "saliencymix": patterns.saliencymix,
    "augmix": augmix.augmix,
    "manifold_mixup": features.manifold_mixup,
    "moex": features.moex,
    "puzzlemix": puzzlemix.puzzlemix,
    "automix": automix.automix,
    "ctaugment": ctaugment.ctaugment,
}

OBJECTIVES: dict[str, Callable[..., objectives.Objective]] = {
    "plain": objectives.plain,
    "augdrop": objectives.augdrop,
    "mixloss": objectives.mixloss,
    "wemix": objectives.wemix,
}
