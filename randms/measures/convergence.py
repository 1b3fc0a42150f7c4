"""How fast a run's risk falls (RandMSAugment, §3.4)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Convergence(NamedTuple):
    risk_at_tenth: float  # A tenth of the way through, as in the paper's Table 3.
    final_risk: float
    steps_to_settle: float  # Until nine tenths of the fall from the first risk to the lowest.


def convergence(steps: ArrayLike, risks: ArrayLike) -> Convergence:
    """Sums up a learning curve.

    Mixed labels put a floor under the risk, so `steps_to_settle` measures speed apart from level.
    """
    steps, risks = np.asarray(steps, float), np.asarray(risks, float)
    settled = risks <= risks.min() + 0.1 * (risks[0] - risks.min())
    early = np.interp(steps[-1] / 10, steps, risks)
    return Convergence(float(early), float(risks[-1]), float(steps[settled.argmax()]))
