import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import traverse_util

from randms import measures, models
from randms.models.layers import no_tap

pytestmark = pytest.mark.slow

VIT = models.ViTTiny(3, width=8, depth=3, heads=2, drop_path=0.5)
IMAGES = np.random.RandomState(0).normal(size=(6, 9, 14, 3)).astype(np.float32)
KEYS = np.arange(12, dtype=np.uint32).reshape(6, 2)


def shapes(network, *shape):
    """The variables' shapes, and those at each site."""
    taps = {}

    def tap(site, x):
        taps[site] = x
        return x

    return jax.eval_shape(
        lambda: (
            network.init(jax.random.key(0), jnp.zeros((2, *shape)), train=False, tap=tap),
            taps,
        )
    )


@pytest.fixture(scope="module")
def forward():
    """With weights so large that every branch matters."""
    draw = np.random.RandomState(1).normal
    like, _ = shapes(VIT, *IMAGES.shape[1:])
    variables = jax.tree.map(lambda x: draw(0, 0.5, x.shape).astype(np.float32), like)
    return functools.partial(VIT.apply, variables)


@pytest.mark.parametrize(("name", "count"), [("vit_tiny", 5_717_416), ("vit_small", 22_050_664)])
def test_parameters_are_deits_but_for_the_class_tokens_position(name, count):
    network = models.find(name)(1000)
    variables, _ = shapes(network, 224, 224, 3)
    assert sum(x.size for x in jax.tree.leaves(variables)) + network.width == count


@pytest.mark.parametrize(
    ("shape", "grid"),
    [((1, 1, 3), (1, 1)), ((28, 28, 1), (7, 7)), ((64, 64, 3), (8, 8)), ((30, 200, 3), (4, 25))],
)
def test_the_patch_suits_the_image_and_the_sites_are_its_grid(shape, grid):
    variables, taps = shapes(VIT.clone(depth=5, dtype=jnp.bfloat16), *shape)
    assert {x.dtype for x in jax.tree.leaves((variables, taps.pop("pooled")))} == {np.dtype("f4")}
    expected = jax.ShapeDtypeStruct((2, *grid, 8), jnp.bfloat16)
    assert taps == dict.fromkeys(["stem", "stage1", "stage2", "stage3"], expected)


def test_an_images_skipped_branches_follow_from_its_key_alone(forward):
    run = jax.jit(lambda x, keys: forward(x, train=True, keys=keys))
    whole = run(IMAGES, KEYS)
    np.testing.assert_allclose(run(IMAGES[4:1:-1], KEYS[4:1:-1]), whole[4:1:-1], atol=1e-5)
    assert abs(run(IMAGES, KEYS + 1) - whole).max() > 0.01
    with pytest.raises(ValueError, match="needs `keys`"):
        jax.eval_shape(lambda: forward(IMAGES, train=True))


def test_branches_are_skipped_more_often_with_depth_and_keep_their_mean():
    gates = np.asarray(VIT._gates(np.arange(8000, dtype=np.uint32).reshape(-1, 2), 3))
    np.testing.assert_allclose((gates == 0).mean((0, 2)), [0, 0.25, 0.5], atol=0.02)
    np.testing.assert_allclose(gates.mean(0), 1, atol=0.05)


@pytest.mark.parametrize("site", ["stem", "stage1", "stage2"])
def test_a_tap_in_training_reaches_all_that_is_known_of_an_image(forward, site):
    """As in Manifold Mixup with λ = 0. A class token that escaped would give its image away."""

    def run(x, tap):
        return forward(x, train=True, tap=tap, keys=np.zeros_like(KEYS))

    def swap(name, x):
        return x[::-1] if name == site else x

    swapped, plain = jax.jit(lambda x: (run(x, swap), run(x, no_tap)))(IMAGES)
    np.testing.assert_allclose(swapped, plain[::-1], atol=1e-5)


def test_every_site_and_every_pixel_has_a_gradient(forward):
    def explain(x):
        cam = measures.gradcam(
            lambda x, tap: forward(x, train=False, tap=tap), x, jnp.zeros(6, int)
        )
        return cam.weights, jax.grad(lambda x: forward(x, train=False).sum())(x)

    assert all(np.all(x) for x in jax.tree.leaves(jax.jit(explain)(IMAGES)))


def test_it_exports_for_any_batch(forward):
    run = jax.jit(lambda x: forward(x, train=False))
    like = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 9, 14, 3"), jnp.float32)
    np.testing.assert_allclose(jax.export.export(run)(like).call(IMAGES), run(IMAGES), atol=1e-5)


def test_only_the_linear_maps_decay():
    params = traverse_util.flatten_dict(shapes(VIT, 8, 8, 3)[0]["params"])
    decayed = sum(x.size for path, x in params.items() if VIT.decays(path))
    assert decayed == 48 * 8 + 3 * 12 * 8**2 + 8 * 3


@pytest.mark.parametrize("option", [{"patch": 0}, {"heads": 5}, {"drop_path": 1.0}])
def test_impossible_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        models.ViTTiny(2, **option)
