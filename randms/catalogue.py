"""The methods and objectives that a config can name."""

from collections.abc import Callable

from randms import combinators, mixers, objectives, pairings, policies, transforms
from randms.augmentation import Augmentation
from randms.method import Method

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
}

OBJECTIVES: dict[str, Callable[..., objectives.Objective]] = {
    "plain": objectives.plain,
    "augdrop": objectives.augdrop,
    "mixloss": objectives.mixloss,
    "wemix": objectives.wemix,
}
