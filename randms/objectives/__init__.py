"""What a run minimises, and when."""

from randms.objectives.decoupled import decoupled, decoupled_cross_entropy
from randms.objectives.fixmatch import fixmatch, freematch, pseudolabels
from randms.objectives.mixloss import corrected_cross_entropy, mixloss
from randms.objectives.phases import (
    Guesser,
    Objective,
    Phase,
    Term,
    clean_first,
    clean_last,
    cross_entropy,
    phase_at,
    plain,
)
from randms.objectives.wemix import augdrop, wemix

__all__ = [
    "Guesser",
    "Objective",
    "Phase",
    "Term",
    "augdrop",
    "clean_first",
    "clean_last",
    "corrected_cross_entropy",
    "cross_entropy",
    "decoupled",
    "decoupled_cross_entropy",
    "fixmatch",
    "freematch",
    "mixloss",
    "phase_at",
    "plain",
    "pseudolabels",
    "wemix",
]
