"""CTAugment (ReMixMatch, arXiv 1911.09785): learns which magnitudes keep the label.

An op has up to two settings, each a level in [0, 1) that is cut into bins. The state is a weight
for each bin: the running mean of how well the network classified images that were probed with it.
"""

from collections.abc import Callable, Collection

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from randms import ops, sharding
from randms.core.combinators import row
from randms.core.control import fold, over_examples
from randms.core.examples import Draw
from randms.core.method import Method, Network, Prediction, Variables
from randms.core.options import check_count, check_decay, check_fraction
from randms.core.pickling import factory
from randms.core.pixels import Shape, is_float, to_float
from randms.core.sampling import below
from randms.ops import affine, resampling
from randms.ops.boxes import box
from randms.transforms.op_tables import Op, Table, apply_row, fixed, pick, without

MOST_BINS = 17


def _towards(op: Callable[[Array], Array]) -> Op:
    """Blends the image with `op` of it."""

    def apply(image: Array, level: Array) -> Array:
        start = image.astype(jnp.float32)
        return (start + level * (op(image) - start)).astype(image.dtype)

    return Op(apply, prepare=lambda u, shape: u[0])


def _enhancer(op: Callable[[Array, Array], Array]) -> Op:
    return Op(op, prepare=lambda u, shape: 0.1 + 1.9 * u[0])


def _warp(matrix: Callable[[Array, Shape], Array]) -> Op:
    """Warps by `matrix` of a number from −1 to 1."""
    return Op(affine.warp, prepare=lambda u, shape: matrix(2 * u[0] - 1, shape))


def _rescale(image: Array, u: Array) -> Array:
    return resampling.zoom(image, u[0] / 4, below(u[1], len(resampling.FILTERS)))


def _cutout(image: Array, u: Array) -> Array:
    half = (1 + (0.499 * u[0] * min(image.shape[:2])).astype(jnp.int32)) // 2
    centre = below(u[2:], jnp.array(image.shape[:2]))
    grey = 127 / 255 if is_float(image) else 127
    return jnp.where(box(image.shape, centre - half, centre + half)[..., None], grey, image)


# A row's value is four levels: its two settings, and a place in the image.
OPS: Table = {
    "identity": fixed(ops.identity),
    "autocontrast": _towards(ops.autocontrast),
    "equalize": _towards(ops.equalize),
    "invert": _towards(ops.invert),
    "blur": _towards(resampling.blur),
    "smooth": _towards(lambda image: ops.sharpness(image, 0)),
    "brightness": _enhancer(ops.brightness),
    "color": _enhancer(ops.color),
    "contrast": _enhancer(ops.contrast),
    "sharpness": _enhancer(ops.sharpness),
    "posterize": Op(ops.posterize, prepare=lambda u, shape: 1 + jnp.floor(7.999 * u[0])),
    "solarize": Op(ops.solarize, prepare=lambda u, shape: jnp.floor(255.999 * u[0])),
    "rotate": _warp(lambda t, shape: affine.rotation(jnp.round(45 * t), shape)),
    "shear_x": _warp(lambda t, shape: affine.shear_x(0.3 * t, shape)),
    "shear_y": _warp(lambda t, shape: affine.shear_y(0.3 * t, shape)),
    "translate_x": _warp(lambda t, shape: affine.translation_x(0.3 * t * shape[1], shape)),
    "translate_y": _warp(lambda t, shape: affine.translation_y(0.3 * t * shape[0], shape)),
    "rescale": Op(_rescale),
    "cutout": Op(_cutout),
}
BINS = dict.fromkeys(OPS, (MOST_BINS, 1)) | {
    "identity": (1, 1),
    "posterize": (8, 1),
    "rescale": (MOST_BINS, len(resampling.FILTERS)),
}


@factory
def ctaugment(
    *, n: int = 2, threshold: float = 0.8, decay: float = 0.99, exclude: Collection[str] = ()
) -> Method:
    """`n` of 19 ops, at magnitudes under which the network still knows the label.

    Its state maps an op's name to its weights, 2 settings × 17 bins; bins not in use hold 0.

    Args:
      n: How many ops to draw, with replacement.
      threshold: A bin is not drawn while its weight is below this fraction of the op's best.
      decay: How much of its weight a bin keeps at each probe.
      exclude: Ops never to draw.
    """
    check_count(1, n=n)
    check_fraction(threshold=threshold)
    check_decay(decay=decay)
    table = without(OPS, exclude)
    names, rows = list(table), list(table.values())
    bins = np.array([BINS[name] for name in names], np.int32)
    in_use = (np.arange(MOST_BINS) < bins[..., None]).astype(np.float32)

    def draw(key: Array, odds: Array, shape: Shape) -> Draw:
        u = jax.random.uniform(key, (n, 7), jnp.float32)
        op = pick(rows, u[:, 0], shape)
        for_bin, within_bin, place = u[:, 1:3], u[:, 3:5], u[:, 5:]
        edges = odds[op].cumsum(-1)
        chosen = (edges < edges[..., -1:] * (1 - for_bin[..., None])).sum(-1)
        levels = jnp.hstack([(chosen + within_bin) / jnp.asarray(bins)[op], place])
        return {"op": op, "bin": chosen, "levels": levels}

    def apply(draws: Draw, images: Array, _: str | None) -> Array:
        def one(draw: Draw, image: Array) -> Array:
            return fold(lambda op, x: apply_row(rows, op["op"], op["levels"], x), draw, image)

        return to_float(over_examples(one, draws, images))

    def learn(
        weights: Array, probes: Draw, scores: Array, counts: Array, axis_name: str | None
    ) -> Array:
        """Moves each bin as its probes would one by one, had they all their mean score."""

        def tally(probes: Draw, scores: Array, counts: Array, _: str | None) -> Array:
            hits = jax.nn.one_hot(probes["op"], len(rows)), jax.nn.one_hot(probes["bin"], MOST_BINS)
            tallies = jnp.stack([counts, counts * scores])
            return jnp.einsum("te,eno,ensb->tosb", tallies, *hits, precision="highest")[None]

        sums = sharding.over_shards(tally, probes, scores, counts, axis_name=axis_name).sum(0)
        count, total = sums if axis_name is None else lax.psum(sums, axis_name)
        kept = decay**count
        return kept * weights + (1 - kept) * total / jnp.maximum(count, 1)

    def init(key: Array, network: Network, images: Array, labels: Array) -> Variables:
        return Variables(state=dict(zip(names, jnp.asarray(in_use), strict=True)))

    def predict(
        key: Array, network: Network, variables: Variables, images: Array, labels: Array
    ) -> Prediction:
        weights = jnp.stack([variables.state[name] for name in names])
        odds = (weights + (1 - decay)) * in_use
        odds = jnp.where(odds >= threshold * odds.max(-1, keepdims=True), odds, 0)

        def augment(key_and_odds: tuple[Array, Array]) -> tuple[Draw, Array]:
            key, odds = key_and_odds
            keys = sharding.example_keys(key, len(images), network.axis_name)
            draws = jax.vmap(lambda key: draw(key, odds, images.shape[1:]))(keys)
            return draws, sharding.over_shards(apply, draws, images, axis_name=network.axis_name)

        # One batch to train on and one of probes, in a loop so that the ops are compiled once.
        both = lax.map(augment, (jax.random.split(key), jnp.stack([odds, in_use])))
        (draws, augmented), (probes, probed) = row(both, 0), row(both, 1)

        scores = 1 - abs(jax.nn.softmax(network.probe(probed).logits) - labels).sum(-1) / 2
        counts = labels.sum(-1, dtype=jnp.float32)  # An image with no label rates no op.
        learnt = learn(weights, probes, scores, counts, network.axis_name)
        state = dict(zip(names, learnt, strict=True))
        return Prediction(network.train(augmented).logits, labels, state=state, draws=draws)

    def describe(draw: Draw) -> str:
        drawn = zip(draw["op"], draw["levels"][:, 0], strict=True)
        return ", ".join(f"{names[i]} {u:.2f}" if bins[i, 0] > 1 else names[i] for i, u in drawn)

    return Method(predict, init, describe=describe)
