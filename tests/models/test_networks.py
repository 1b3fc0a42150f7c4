import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from randms import models
from randms.models.layers import max_pool

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)


def shapes(network, side=32):
    """The parameters' shapes, the logits', and those at each tap, without computing anything."""
    taps = {}

    def tap(site, x):
        taps[site] = x
        return x

    def run():
        logits, variables = network.init_with_output(
            KEY, jnp.zeros((2, side, side, 3)), train=False, tap=tap
        )
        return variables["params"], logits, taps

    return jax.eval_shape(run)


@pytest.mark.parametrize(
    ("name", "classes", "count"),
    [
        ("wrn_28_10", 100, 36_546_980),
        ("wrn_28_2", 10, 1_469_642),
        ("wrn_var_28_2", 10, 5_933_770),
        ("preact_resnet18", 200, 11_268_616),
        ("resnet18", 10, 11_173_962),
    ],
)
def test_parameter_counts_are_the_published_ones(name, classes, count):
    params, _, _ = shapes(models.find(name)(classes))
    assert sum(x.size for x in jax.tree.leaves(params)) == count


def test_the_variant_has_the_papers_resolutions_on_stl10():
    _, _, taps = shapes(models.find("wrn_var_28_2")(10), side=96)
    stages = [taps[f"stage{i}"].shape[2:] for i in (1, 2, 3, 4)]
    assert stages == [(48, 32), (24, 64), (12, 128), (6, 256)]


@pytest.mark.parametrize(
    ("side", "expected"),
    [
        (1, [(1, 8), (1, 16), (1, 32)]),
        (28, [(14, 8), (7, 16), (4, 32)]),
        (64, [(32, 8), (16, 8), (8, 16), (4, 32)]),
        (96, [(48, 8), (24, 8), (12, 8), (6, 16), (3, 32)]),
    ],
)
def test_wavelet_cnn_has_a_stage_for_each_halving(side, expected):
    _, _, taps = shapes(models.find("wavelet_cnn")(10, width=8, depth=1), side)
    assert [x.shape[2:] for site, x in taps.items() if site.startswith("stage")] == expected


def test_members_share_no_weight_and_their_vote_is_the_mean():
    network = models.find("wavelet_cnn")(5, width=2, depth=1, members=2, bn_momentum=0.0)
    x = jax.random.normal(KEY, (6, 16, 16, 3))
    weights = jax.jit(lambda: network.init(KEY, x, train=False))()

    @jax.jit
    def each(params):
        return network.apply({**weights, "params": params}, x, train=True, mutable="batch_stats")

    logits, statistics = each(weights["params"])
    vote = jax.jit(lambda: network.apply({**weights, **statistics}, x, train=False))()
    np.testing.assert_allclose(vote, logits.mean(1), atol=1e-4)

    pull = jax.jit(jax.grad(lambda params, member: (each(params)[0][:, member] ** 2).sum()))
    first, second = ([g.any() for g in jax.tree.leaves(pull(weights["params"], m))] for m in (0, 1))
    assert np.logical_xor(first, second).all()


@pytest.mark.parametrize(
    "name", ["wavelet_cnn", "small_cnn", "wrn_10_1", "resnet18", "preact_resnet18"]
)
def test_bfloat16_computes_in_it_and_keeps_float32_weights_and_logits(name):
    params, logits, taps = shapes(models.find(name)(10, dtype=jnp.bfloat16))
    assert {x.dtype for x in jax.tree.leaves((params, logits))} == {np.dtype("float32")}
    assert {x.dtype for site, x in taps.items() if site != "pooled"} == {np.dtype(jnp.bfloat16)}


def test_a_stride_of_two_is_padded_as_in_pytorch():
    class OneConv(models.layers.Network):
        @nn.compact
        def __call__(self, x):
            return models.layers.conv(x, 1, stride=2)

    ones = {"params": {"Conv_0": {"kernel": np.ones((3, 3, 1, 1))}}}
    out = OneConv(1).apply(ones, jnp.ones((1, 4, 4, 1)))
    np.testing.assert_array_equal(out[0, ..., 0], [[4, 6], [6, 9]])


def test_an_impossible_depth_is_refused():
    with pytest.raises(ValueError, match="10, 16, 22, 28"):
        models.find("wrn_27_10")(10)


def test_pooling_is_flaxs_with_its_gradient():
    x = jax.random.normal(KEY, (2, 7, 6, 3))
    ours, theirs = (
        jax.jit(lambda x, pool=pool: (pool(x), jax.grad(lambda x: (pool(x) ** 2).sum())(x)))(x)
        for pool in (max_pool, lambda x: nn.max_pool(x, (2, 2), (2, 2), "SAME"))
    )
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)
