"""The methods and objectives that a config can name."""

from collections.abc import Callable

import randms
from randms import objectives
from randms.core.augmentation import Augmentation
from randms.core.method import Method

METHODS: dict[str, Callable[..., Augmentation | Method]] = {
    "none": randms.none,
    "basic": randms.basic,
    "preset_randaugment": randms.preset_randaugment,
    "contrast": randms.contrast,
    "mixup": randms.mixup,
    "cutmix": randms.cutmix,
    "resizemix": randms.resizemix,
    "randmsaugment": randms.randmsaugment,
    "randmsaugment_minus": randms.randmsaugment_minus,
    "ft_ip": randms.ft_ip,
    "ft_rp": randms.ft_rp,
    "ip_rp": randms.ip_rp,
    "randaugment": randms.randaugment,
    "trivialaugment": randms.trivialaugment,
    "autoaugment": randms.autoaugment,
    "cutout": randms.cutout,
    "random_erasing": randms.random_erasing,
    "hmix": randms.hmix,
    "gmix": randms.gmix,
    "fmix": randms.fmix,
    "gridmix": randms.gridmix,
    "saliencymix": randms.saliencymix,
    "augmix": randms.augmix,
    "manifold_mixup": randms.manifold_mixup,
    "moex": randms.moex,
    "puzzlemix": randms.puzzlemix,
    "automix": randms.automix,
    "ctaugment": randms.ctaugment,
    "randblend": randms.randblend,
}

OBJECTIVES: dict[str, Callable[..., objectives.Objective]] = {
    "plain": objectives.plain,
    "augdrop": objectives.augdrop,
    "mixloss": objectives.mixloss,
    "wemix": objectives.wemix,
    "decoupled": objectives.decoupled,
    "fixmatch": objectives.fixmatch,
    "freematch": objectives.freematch,
}
