import jax
import numpy as np
import pytest

import randms
from tests.library.toy_network import ToyNetwork, observe, toy_batch, toy_params

IMAGES, LABELS = toy_batch(64)


def logits_with(change, at):
    """The toy network in NumPy, with `change` applied at one site."""
    params, x = toy_params(), IMAGES / 255
    x = 2 * (change(x) if at == "input" else x) - 1
    for site in ("stem", "stage1", "stage2"):
        x = np.tanh(x @ params[site])
        x = change(x) if site == at else x
    return x.mean((1, 2)) @ params["head"]


def test_manifold_mixup_mixes_at_one_of_its_sites_a_step():
    run, sites, seen = observe(randms.manifold_mixup()), ("input", "stage1", "stage2"), set()
    for seed in range(12):
        prediction, _, _ = run(jax.random.key(seed), randms.Variables(), IMAGES, LABELS)
        draws, [chosen] = prediction.draws[0], set(prediction.draws[1])

        def mix(x, lam=draws.params["lam"], partner=draws.partner):
            return (lam * x.T + (1 - lam) * x[partner].T).T

        np.testing.assert_allclose(prediction.logits, logits_with(mix, sites[chosen]), atol=1e-4)
        np.testing.assert_allclose(prediction.targets, mix(LABELS), atol=1e-6)
        seen.add(chosen)
    assert seen == {0, 1, 2}


def test_moex_gives_the_stem_the_partners_moments():
    run = observe(randms.moex(lam=0.9))
    prediction, _, _ = run(jax.random.key(0), randms.Variables(), IMAGES, LABELS)
    chosen, partner = prediction.draws.params["exchange"], prediction.draws.partner

    def exchange(x):
        mean = x.mean(-1, keepdims=True)
        deviation = np.sqrt(x.var(-1, ddof=1, keepdims=True) + 1e-5)
        moved = (x - mean) / deviation * deviation[partner] + mean[partner]
        return np.where(chosen[:, None, None, None], moved, x)

    assert 8 <= chosen.sum() <= 24
    np.testing.assert_allclose(prediction.logits, logits_with(exchange, "stem"), atol=1e-4)
    targets = np.where(chosen[:, None], 0.9 * LABELS + 0.1 * LABELS[partner], LABELS)
    np.testing.assert_allclose(prediction.targets, targets, atol=1e-6)


def test_per_step_draws_one_lambda_for_the_batch():
    run = observe(randms.manifold_mixup(per_step=True))
    prediction, _, _ = run(jax.random.key(0), randms.Variables(), IMAGES, LABELS)
    assert len(set(prediction.draws[0].params["lam"])) == 1


@pytest.mark.parametrize(
    "method", [randms.moex(site="stage9"), randms.manifold_mixup(sites=("input", "stage9"))]
)
def test_a_site_that_the_network_lacks_is_refused(method):
    with pytest.raises(ValueError, match=r"no site 'stage9'; it taps .'stem', 'stage1'"):
        jax.eval_shape(lambda: method.init(jax.random.key(0), ToyNetwork(), IMAGES, LABELS))
