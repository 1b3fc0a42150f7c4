"""The library on a mesh: under `shard_map` with its checks on, and under `jit`."""

import functools
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import randms
from randms.catalogue import METHODS
from tests.library.toy_network import toy_forward, toy_params

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
IMAGES = np.random.default_rng(0).integers(256, size=(8, 17, 16, 3), dtype="u1")
LABELS = np.eye(8, dtype=np.float32)

EVERY = {name: factory() for name, factory in METHODS.items()} | {
    "augmix_view": randms.augmix_view(),
    "random_resized_crop": randms.random_resized_crop(),
    "color_jitter": randms.color_jitter(),
    "grey": randms.random_grayscale(),
    "blur": randms.gaussian_blur(),
    "two_mixers": randms.per_step(randms.chain(randms.cutmix(), randms.basic(), randms.mixup())),
    "soft_mask": randms.mask_mixer(lambda key, shape: jax.random.uniform(key), lambda u, shape: u),
}
MODEL_FREE = {name: x for name, x in EVERY.items() if isinstance(x, randms.Augmentation)}
# Compiling them all takes over a minute.
COMPILED = MODEL_FREE if os.environ.get("RANDMS_TEST_EVERY_METHOD") else ["ft_rp", "two_mixers"]


@pytest.fixture(scope="module")
def mesh():
    return jax.make_mesh((4,), ("batch",))


def split(mesh, *arrays, spec=("batch",)):
    return jax.device_put(arrays, jax.NamedSharding(mesh, jax.P(*spec)))


def mapped(augment, mesh):
    return jax.shard_map(
        functools.partial(augment, axis_name="batch"),
        mesh=mesh,
        in_specs=(jax.P(), jax.P("batch"), jax.P("batch")),
        out_specs=jax.P("batch"),
    )


def run(function, *arguments):
    """Without the optimisations that take most of a compilation."""
    options = {"xla_backend_optimization_level": 0}
    return jax.jit(function, compiler_options=options)(*arguments)


def assert_split_and_equal(results, expected):
    for result, whole in zip(results, expected, strict=True):
        assert result.sharding.shard_shape(result.shape) == (2, *whole.shape[1:])
        np.testing.assert_allclose(result, whole, atol=1e-6)


@pytest.mark.parametrize("name", MODEL_FREE)
def test_every_method_passes_the_checks_and_keeps_the_batch_split(mesh, name):
    for function in (MODEL_FREE[name], mapped(MODEL_FREE[name], mesh)):
        results = jax.eval_shape(function, KEY, *split(mesh, IMAGES, LABELS))
        assert [result.sharding.spec[0] for result in results] == ["batch", "batch"]


@pytest.mark.parametrize("name", COMPILED)
def test_a_mesh_changes_nothing_and_the_output_stays_split(mesh, name):
    augment = MODEL_FREE[name]
    expected = run(augment, KEY, IMAGES, LABELS)
    for function in (augment, mapped(augment, mesh)):
        assert_split_and_equal(run(function, KEY, *split(mesh, IMAGES, LABELS)), expected)


def with_everything(augment, key, images, masks, targets, axis_name=None):
    options = {"num_classes": 3, "value_range": (0, 1), "axis_name": axis_name}
    return augment(key, images, masks=masks, targets=targets, **options)


EVERYTHING = np.float32(np.tile(IMAGES, 2) / 255), IMAGES[..., 0] % 3, LABELS


def everything_on(mesh, augment):
    function = functools.partial(with_everything, augment)
    specs = {"in_specs": (jax.P(), *[jax.P("batch")] * 3), "out_specs": jax.P("batch")}
    return function, jax.shard_map(
        functools.partial(function, axis_name="batch"), mesh=mesh, **specs
    )


@pytest.mark.parametrize(
    "name", ["autoaugment", "cutout", "random_resized_crop", "randmsaugment", "two_mixers", "blur"]
)
def test_masks_targets_and_floats_pass_the_checks(mesh, name):
    for function in everything_on(mesh, MODEL_FREE[name]):
        results = jax.eval_shape(function, KEY, *split(mesh, *EVERYTHING))
        assert [result.sharding.spec[0] for result in results] == ["batch"] * 3


def test_masks_targets_and_floats_are_the_same_on_a_mesh_and_under_vmap(mesh):
    augment = randms.chain(randms.basic(), randms.resizemix())
    whole, mapped = everything_on(mesh, augment)
    expected = run(whole, KEY, *EVERYTHING)
    for function in (whole, mapped):
        assert_split_and_equal(run(function, KEY, *split(mesh, *EVERYTHING)), expected)
    keys = jnp.stack([jax.random.key(1), KEY])
    several = run(jax.vmap(whole, (0, None, None, None)), keys, *EVERYTHING)
    for found, wanted in zip(several, expected, strict=True):
        np.testing.assert_allclose(found[1], wanted, atol=1e-6)


def method_step(method, params, variables, images, labels, axis_name=None):
    network = randms.FunctionNetwork(toy_forward, params, axis_name=axis_name)
    found = method(KEY, network, variables, images, labels, value_range=(0, 1))
    return found.logits, found.targets


def method_on(mesh, method):
    images = np.float32(IMAGES / 255), LABELS[:, :4]
    network = randms.FunctionNetwork(toy_forward, toy_params())
    variables = method.typical(method.init(KEY, network, *images))
    step = functools.partial(method_step, method, toy_params(), variables)
    mapped = jax.shard_map(
        functools.partial(step, axis_name="batch"), mesh=mesh, out_specs=jax.P("batch")
    )
    return step, mapped, images


@pytest.mark.parametrize("name", sorted(EVERY.keys() - MODEL_FREE.keys()))
def test_a_method_that_uses_the_network_passes_the_checks_on_floats(mesh, name):
    *functions, batch = method_on(mesh, EVERY[name])
    for function in functions:
        results = jax.eval_shape(function, *split(mesh, *batch))
        assert [result.sharding.spec[0] for result in results] == ["batch", "batch"]


@pytest.mark.parametrize(
    "method", [randms.paced(randms.cutmix()), randms.manifold_mixup()], ids=["paced", "manifold"]
)
def test_a_method_and_its_gradient_are_the_same_on_a_mesh(mesh, method):
    def with_gradient(step, images, labels):
        gradient = jax.grad(lambda x: (step(x, labels)[0] ** 2).sum())(images)
        return *step(images, labels), gradient

    *functions, batch = method_on(mesh, method)
    whole, mapped = (functools.partial(with_gradient, step) for step in functions)
    expected = run(whole, *batch)
    for function in (whole, mapped):
        assert_split_and_equal(run(function, *split(mesh, *batch)), expected)


def test_class_numbers_and_floats_under_set_mesh_with_and_without_jit(mesh):
    augment = functools.partial(MODEL_FREE["soft_mask"], num_classes=8, value_range=(0, 1))
    expected = MODEL_FREE["soft_mask"](KEY, IMAGES, LABELS)
    with jax.set_mesh(mesh):
        batch = split(mesh, np.float32(IMAGES / 255), np.arange(8))
        for function in (augment, jax.jit(augment)):
            assert_split_and_equal(function(jax.random.key(0), *batch), expected)


def test_a_batch_over_two_axes_with_whole_labels():
    mesh, augment = jax.make_mesh((2, 2), ("x", "y")), randms.cutmix()
    (images,) = split(mesh, IMAGES, spec=[("x", "y")])
    assert_split_and_equal(jax.jit(augment)(KEY, images, LABELS), augment(KEY, IMAGES, LABELS))


def test_the_corrected_loss_and_its_gradient_on_a_mesh(mesh):
    def gradient(logits, labels):
        return jax.grad(lambda x: randms.corrected_cross_entropy(x, labels, 0.1).sum())(logits)

    logits = jax.random.normal(KEY, LABELS.shape, jnp.float32)
    for function in (gradient, jax.shard_map(gradient, mesh=mesh, out_specs=jax.P("batch"))):
        found = jax.jit(function)(*split(mesh, logits, LABELS))
        assert_split_and_equal([found], [gradient(logits, LABELS)])
