import numpy as np

from randms.train_lib.features.selection import select


def unit(x):
    return (x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.float32)


def test_it_chooses_as_plain_greedy_herding_does():
    pool, labelled = np.split(unit(np.random.default_rng(0).normal(size=(83, 6))), [80])
    likeness, chosen = np.exp(2 * np.vstack([pool, labelled]) @ pool.T - 2), [80, 81, 82]
    for _ in range(12):
        chosen.append(np.maximum(likeness[:80], likeness[chosen].max(0)).sum(1).argmax())
    assert select(pool, labelled, None, 12).tolist() == chosen[3:]


def test_it_goes_to_crowds_that_no_label_has_reached_and_then_to_those_in_doubt():
    crowd = np.repeat([0, 1, 2, 3], [30, 20, 10, 1])
    pool = unit(np.eye(4)[crowd] + np.random.default_rng(0).normal(0, 0.02, (61, 4)))
    logits, labelled = np.column_stack([crowd != 2, 0 * crowd]), np.eye(4)[[0, 0, 0, 0]]
    assert crowd[select(pool, labelled[:1], logits, 2)].tolist() == [1, 2]
    assert crowd[select(pool, labelled, logits, 1)].tolist() == [2]
