import numpy as np

from randms.train_lib.features import propagation
from randms.train_lib.features.heads import Head


def test_spreading_solves_zhou_s_equation():
    x, seeds = np.random.default_rng(0).standard_normal((40, 4)), np.eye(40, 3)
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    links = np.zeros((40, 40))
    for i, cosines in enumerate(unit @ unit.T):
        nearest = np.argsort(-cosines)[1:8]
        links[i, nearest] = cosines[nearest].clip(1e-3) ** 3
    links += links.T
    scale = np.diag(links.sum(1) ** -0.5)
    expected = 0.1 * scale @ np.linalg.solve(np.eye(40) - 0.9 * scale @ links @ scale, seeds)
    np.testing.assert_allclose(propagation.spread(x, seeds), expected, rtol=0.02)


def test_a_cluster_takes_its_member_s_label_and_strangers_none():
    """Two long clusters, with the labelled images at opposite ends, which misleads a head."""
    random = np.random.default_rng(0)
    along, sides = np.linspace(-1, 1, 30), np.repeat([0, 1], 30)
    pool = np.column_stack([np.tile(along, 2), sides - 0.5, np.zeros(60), np.ones(60)])
    strangers = [0, 0, 9, 0] + 0.1 * random.standard_normal((30, 4))
    own = np.array([[-0.9, -0.5, 0, 1], [0.9, 0.5, 0, 1], [0, 0, 0, -9]])
    features = np.vstack([pool, strangers])
    head = Head(np.column_stack([own[:2].T / 2, np.zeros(4)]), np.array([0, 0, -9]))
    found = propagation.propagate(own, np.arange(3), features, head)
    assert np.mean(head(pool).argmax(1) == sides) < 0.85
    assert np.mean(found.head(pool).argmax(1) == sides) > 0.95
    assert found.accepted[:60].mean() > 0.5 and not found.accepted[60:].any()
