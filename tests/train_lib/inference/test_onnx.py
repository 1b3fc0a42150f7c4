import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest
from jax import lax

from randms import models
from randms.models.pretrained import PretrainedResNet18
from randms.train_lib.classifier import Classifier, standardisation
from randms.train_lib.data import Preprocessing
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.onnx import graph, to_onnx

pytestmark = pytest.mark.slow

SHAPE = (7, 6, 4)


def pixels(shape):
    return np.random.default_rng(0).integers(0, 256, (8, *shape), np.uint8)


def run(model, images):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return [session.run(["logits"], {"images": images[:n]})[0] for n in (1, 3, 8)]


def assert_agrees(function, shape=SHAPE):
    """For a `function` that treats each image by itself. Returns the model."""
    model, images = to_onnx(function, shape).SerializeToString(), pixels(shape)
    onnx.checker.check_model(model, full_check=True)
    expected = np.asarray(jax.jit(function)(images))
    assert np.ptp(expected, axis=0).max() > 0.01, "the images must matter"
    for logits in run(model, images):
        np.testing.assert_allclose(logits, expected[: len(logits)], atol=1e-4, rtol=1e-5)
    return onnx.load_from_string(model)


def drawn(shapes):
    """Weights and statistics, none of which is 0 or 1."""
    random = np.random.default_rng(0)

    def draw(path, like):
        if path[-1].key.startswith(("var", "scale")):
            return random.uniform(0.5, 1.5, like.shape).astype(np.float32)
        inputs = np.prod(like.shape[:-1]) if path[-1].key == "kernel" else 10
        return random.normal(0, inputs**-0.5, like.shape).astype(np.float32)

    return jax.tree.map_with_path(draw, shapes)


def logits_of(module, shape):
    statistics = (0.4, 0.5, 0.6)[: shape[2]], (0.2, 0.3, 0.25)[: shape[2]]
    classifier = Classifier(module, shape)
    weights = drawn(classifier.layout.shapes) | standardisation(Preprocessing(shape, *statistics))
    return lambda images: classifier.logits(weights, images) / 0.7


def flattened(layers):
    """The function of images that gives every value of the arrays that `layers` makes of them."""

    class Layers(nn.Module):
        @nn.compact
        def __call__(self, images):
            outputs = jax.tree.leaves(layers(images.astype(jnp.float32) / 64 - 2))
            return jnp.hstack([y.reshape(y.shape[0], -1).astype(jnp.float32) for y in outputs])

    weights = drawn(jax.eval_shape(Layers().init, jax.random.key(0), pixels(SHAPE)))
    return lambda images: Layers().apply(weights, images)


class ShortResNet(PretrainedResNet18):
    blocks = (1, 1)


CARD = {"width": 8, "depth": 2, "heads": 2, "hidden": 16, "patch": 4, "grid": (3, 3)}
CARD |= {"registers": 2, "layer_scale": True, "epsilon": 1e-6, "antialias": True}
CARD |= {"pool": "both", "norm_after_pool": False}
NETWORKS = {
    "wavelet_cnn": (models.WaveletCNN(3, width=2, depth=1, members=2), (14, 18, 3)),
    "grey_small_cnn": (models.SmallCNN(3, width=2), (9, 12, 1)),
    "wrn": (models.WideResNet(3, depth=10, width=1, strides=(1, 2)), (8, 8, 3)),
    "grey_pretrained_resnet": (ShortResNet(3, trained_stages=3), (17, 16, 1)),
    "vit": (models.ViTTiny(3, width=8, depth=2, heads=2), (10, 15, 3)),
    "grey_pretrained_vit": (models.PretrainedViT(3, card=CARD, trained_blocks=1), (8, 15, 1)),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_agree(name):
    module, shape = NETWORKS[name]
    assert_agrees(logits_of(module, shape), shape)


def test_bfloat16_is_exported_as_float32():
    module, shape = NETWORKS["grey_small_cnn"]
    function = logits_of(module.clone(dtype=jnp.bfloat16), shape)
    *_, logits = run(to_onnx(function, shape).SerializeToString(), pixels(shape))
    np.testing.assert_allclose(logits, jax.jit(function)(pixels(shape)), atol=0.03)


def convolutions(x):
    return [
        nn.Conv(3, (3, 2), (2, 1))(x),
        nn.Conv(4, (2, 3), padding="VALID", kernel_dilation=(3, 2), feature_group_count=2)(x),
        nn.Conv(3, (3, 3), padding=[(-1, 4), (0, -2)], input_dilation=(1, 2))(x),
        [nn.Conv(3, (3, 3), padding=padding)(x) for padding in ("CIRCULAR", "REFLECT")],
        nn.Conv(3, (3,), padding="CAUSAL")(x[:, 0]),
        nn.Conv(3, (2,))(x),
        nn.ConvTranspose(3, (3, 4), (2, 3))(x),
        nn.ConvTranspose(3, (2, 2), (2, 2), "VALID", transpose_kernel=True)(x),
        lax.conv(x, np.float32(np.arange(56).reshape(2, 7, 2, 2) / 56), (1, 1), "SAME"),
    ]


def pools(x):
    framed = jnp.pad(x, [(0, 0), (1, 1), (2, 2), (0, 0)])
    return [
        nn.max_pool(x, (3, 2), (2, 2), "SAME"),
        nn.pooling.min_pool(x, (2, 2)),
        nn.avg_pool(x, (3, 3), (2, 1), "SAME"),
        nn.avg_pool(x, (2, 3), padding="SAME", count_include_pad=False),
        nn.avg_pool(x, (1, 1)),
        nn.avg_pool(x, (1, 2)),
        nn.max_pool(x[..., None], (2, 2, 2)),
        jnp.sqrt(nn.avg_pool(nn.silu(x) ** 2, (2, 2), (2, 2)) + 1e-6),
        nn.avg_pool(framed, (2, 2)),
    ]


def padded_pools(x):
    """A runtime that merges these paddings into the pools gets them wrong."""
    frame = [(0, 0), (1, 1), (1, 1), (0, 0)]
    return [
        nn.Conv(2, (1, 1))(nn.max_pool(jnp.pad(nn.Conv(2, (1, 1))(x), frame), (2, 2))),
        nn.Conv(2, (1, 1))(nn.avg_pool(jnp.pad(nn.Conv(2, (1, 1))(x), frame), (1, 2))),
        nn.Conv(2, (1, 1))(
            nn.avg_pool(jnp.pad(nn.Conv(2, (1, 1))(x), 2 * np.array(frame)), (2, 2))
        ),
    ]


def norms(x):
    layers = [nn.BatchNorm(True), nn.LayerNorm(), nn.GroupNorm(2), nn.RMSNorm(), nn.InstanceNorm()]
    return [layer(x) for layer in layers], x.std(1), jnp.linalg.norm(x, axis=-1)


def attention(x):
    tokens = x[:, 0]
    return [
        nn.MultiHeadDotProductAttention(2)(tokens, mask=nn.make_causal_mask(tokens[..., 0])),
        jax.nn.dot_product_attention(x, x[:, :, :3], x[:, :, 3:], is_causal=True),
        jnp.einsum("bhwc,bhvc->bvw", x, x),
        jnp.einsum("bc,bd->bcd", x[:, 0, 0], x[:, 1, 1]),
    ]


def activations(x):
    names = "relu relu6 leaky_relu elu selu celu gelu silu sigmoid log_sigmoid tanh softplus"
    names += " soft_sign hard_swish hard_tanh mish squareplus glu softmax log_softmax standardize"
    return [getattr(jax.nn, name)(x) for name in names.split()], nn.gelu(x, False), nn.PReLU()(x)


def arithmetic(x):
    return [
        [f(x) for f in (jnp.sin, jnp.cos, jnp.floor, jnp.ceil, jnp.round, jnp.sign)],
        [x % 0.75, x**4, (x + 3) ** -1, (x + 3) ** 0.3, lax.clamp(-1.0, x, 0.5), 1 - x],
        [(x > 0) ^ (x <= 1), ~(x < 0) | (x == -1), jnp.where(x > 0, x > 1, x < -1)],
        [x.min(1), x.prod(3), x.argmin(2), nn.one_hot(x.argmax(3), 4), nn.logsumexp(x, (1, 2))],
        [x.cumsum(1), lax.cumsum(x, 2, reverse=True), x.astype(int) // 2],
    ]


def places(x):
    widths = [(0, 0), (2, 1), (0, 3), (0, 0)]
    return [
        [x[:, -1], x[:, 1::2, 2:], x[:, ::-1, :, 1], x[:, [0, 5], [3, 1]], x[:, 2:5]],
        jnp.take(x, np.array([[5, 0], [-1, 2]]), 2),
        jnp.take(x, np.array([9, 1]), 1, mode="clip"),
        lax.dynamic_slice_in_dim(x, jnp.int32(6), 3, 1),
        lax.slice_in_dim(x, 1, 6, 2, 2),
        [jnp.pad(x, widths, mode) for mode in ("edge", "wrap")],
        lax.pad(x, 0.5, [(0, 0, 0), (-1, 2, 1), (1, -2, 0), (0, 0, 2)]),
        [jnp.tile(x, (1, 2, 1, 1)), jnp.repeat(x, 2, 2), jnp.roll(x, 2, 1), jnp.flip(x, (1, 3))],
        jnp.stack(jnp.unstack(x, axis=3)[::-1], 1),
        jnp.concatenate([x, jnp.ones_like(x), lax.broadcasted_iota(x.dtype, x.shape, 2)], 1),
        [jax.image.resize(x, (x.shape[0], 10, 4, 4), how) for how in ("nearest", "bilinear")],
    ]


class Step(nn.Module):
    @nn.compact
    def __call__(self, carry, x):
        carry = nn.tanh(nn.Dense(4)(carry) + x)
        return carry, 2 * carry


def calls(x):
    halve = jax.custom_vjp(lambda x: x / 2)
    halve.defvjp(lambda x: (x / 2, None), lambda _, g: (g,))
    each = {"variable_axes": {"params": 0}, "split_rngs": {"params": True}}
    shared = {"variable_broadcast": "params", "split_rngs": {"params": False}}
    return [
        halve(nn.remat(nn.Dense)(3)(nn.jit(nn.Dense)(2)(x))),
        nn.scan(Step, **each, in_axes=1, out_axes=1)()(x[:, 0], x[:, :3]),
        nn.scan(Step, **shared, in_axes=1, out_axes=1, reverse=True)()(x[:, 0], x[:, :3]),
    ]


@pytest.mark.parametrize(
    "layers",
    [convolutions, pools, padded_pools, norms, attention, activations, arithmetic, places, calls],
)
def test_layers_agree(layers):
    assert_agrees(flattened(layers))


def test_the_batch_size_is_read_at_run_time():
    def function(images):
        x = images[:, 0, 0].astype(jnp.float32) / 255
        return (x[:, None] * x[None]).mean(1)

    for logits in run(to_onnx(function, SHAPE).SerializeToString(), pixels(SHAPE)):
        np.testing.assert_allclose(logits, function(pixels(SHAPE)[: len(logits)]), atol=1e-6)


def test_the_model_holds_each_weight_once_and_only_what_the_logits_need():
    weight = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)

    def function(images):
        x = images.astype(jnp.float32).mean((1, 2)) / 255
        jnp.sort(x)
        return x @ jnp.sort(weight) @ jnp.sort(weight)

    model = assert_agrees(function)
    arrays = [onnx.numpy_helper.to_array(x) for x in model.graph.initializer]
    np.testing.assert_array_equal([x for x in arrays if x.size > 2], [np.sort(weight)])
    assert (model.ir_version, model.opset_import[0].version) == (8, 18)
    ports = [onnx.helper.printable_value_info(x) for x in (*model.graph.input, *model.graph.output)]
    assert ports == ["%images[UINT8, batchx7x6x4]", "%logits[FLOAT, batchx4]"]


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (lambda x: nn.relu(jnp.sort(x)), "'sort' is unsupported"),
        (lambda x: x.astype(int) & 1, "'and' on integers"),
        (lambda x: x.astype(jnp.complex64).real, "'convert_element_type' on complex64"),
        (lambda x: x - x[:1], "along the batch"),
        (lambda x: jnp.arange(4.0)[x.argmax(3)], "'gather' with indices that depend on the images"),
        (lambda x: jnp.take(x, np.array([9]), 1), "'gather' with indices out of bounds"),
        (lambda x: lax.map(jnp.sin, x), "'scan' over the batch"),
        (
            lambda x: nn.max_pool(x, (2, 2), padding=[(2, 2)] * 2),
            "'reduce_window_max' with padding",
        ),
        (lambda x: x * len(x), "must take any batch size"),
    ],
)
def test_refusals_name_their_cause(layers, message):
    with pytest.raises(UsageError, match=message):
        to_onnx(flattened(layers), SHAPE)


def test_a_network_too_large_for_one_file_is_refused(monkeypatch):
    monkeypatch.setattr(graph, "MAX_BYTES", 1000)
    with pytest.raises(UsageError, match="2 GiB"):
        to_onnx(flattened(lambda x: nn.Dense(100)(x)), SHAPE)
