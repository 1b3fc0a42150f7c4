import numpy as np
import pytest

from randms.train_lib.features.heads import Head
from randms.train_lib.features.propagation import Pseudolabels


@pytest.mark.parametrize(("counts", "share"), [((9, 9), 1), ((18, 0), 0), ((15, 5), 0.6**2)])
def test_a_pool_counts_by_how_evenly_it_covers_the_classes(counts, share):
    found = Pseudolabels.of(np.eye(2).repeat(counts, 0))
    blend = found.blend(Head(np.zeros(1), np.zeros(1)), Head(np.ones(1), np.ones(1)))
    assert blend.kernel == blend.bias == pytest.approx(share)


def test_a_doubtful_pseudolabel_is_a_noisy_one():
    noise = Pseudolabels.of(np.array([[0, 4], [4, 0], [0, 4], [2, 0], [0, 0.0]])).noise(labelled=1)
    assert noise == pytest.approx([0.1, 0.1, 0.1, 0.1, 0.4, 100], rel=0.01)
