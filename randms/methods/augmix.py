"""AugMix (arXiv 1912.02781): blends of op chains, and a loss for agreeing on them."""

import functools
import math
from collections.abc import Callable, Collection

import jax
import jax.numpy as jnp
from jax import Array, lax

from randms import ops, sharding
from randms.core.augmentation import Transform, unmoved
from randms.core.combinators import row
from randms.core.control import fold, over_examples, when
from randms.core.examples import Draw
from randms.core.method import Method, Network, Prediction, Variables, apply_draws
from randms.core.options import check, check_count, check_not_negative, require
from randms.core.pickling import factory
from randms.core.pixels import Shape, in_format_of, is_float, to_float
from randms.core.sampling import below
from randms.ops import affine
from randms.ops.resampling import bilinear_warp
from randms.transforms.op_tables import Op, Table, fixed, random_ops, without

# A level is a tenth of a severity, with a random sign that only the warps use.
OPS: Table = {
    "autocontrast": fixed(ops.autocontrast),
    "equalize": fixed(ops.equalize),
    "posterize": Op(ops.posterize, lambda u, _: 4 - jnp.floor(4 * abs(u))),
    "solarize": Op(ops.solarize, lambda u, _: 256 - jnp.floor(256 * abs(u))),
    "rotate": Op(bilinear_warp, lambda u, _: jnp.trunc(30 * u), affine.rotation),
    "shear_x": Op(bilinear_warp, lambda u, _: 0.3 * u, affine.shear_x),
    "shear_y": Op(bilinear_warp, lambda u, _: 0.3 * u, affine.shear_y),
    "translate_x": Op(affine.warp, lambda u, s: jnp.trunc(u * s[1] / 3), affine.translation_x),
    "translate_y": Op(affine.warp, lambda u, s: jnp.trunc(u * s[0] / 3), affine.translation_y),
}
ENHANCERS: Table = {
    name: Op(getattr(ops, name), lambda u, _: 0.1 + 1.8 * abs(u))
    for name in ("brightness", "color", "contrast", "sharpness")
}


@factory
def augmix(
    *,
    severity: float = 3.0,
    width: int = 3,
    depth: int = 3,
    enhancers: bool = False,
    exclude: Collection[str] = (),
    consistency: float = 12.0,
) -> Method:
    """Trains on the image itself, and asks for the same prediction on two AugMix views of it.

    `consistency` weights the Jensen-Shannon divergence of the three predictions. For the other
    options, see `augmix_view`.
    """
    check_not_negative(consistency=consistency)
    view = augmix_view(
        severity=severity, width=width, depth=depth, enhancers=enhancers, exclude=exclude
    )

    def predict(
        key: Array, network: Network, variables: Variables, images: Array, labels: Array
    ) -> Prediction:
        def draw(key: Array) -> Draw:
            return view.draw_batch(key, images.shape, axis_name=network.axis_name)

        draws = jax.vmap(draw)(jax.random.split(key))
        views, _ = lax.map(lambda drawn: apply_draws(view, drawn, images, labels, None), draws)
        logits = network.train(jnp.concatenate([to_float(images), *views])).logits
        logits = sharding.unconcatenate(logits, 3)
        loss = consistency * jensen_shannon(logits).mean()
        return Prediction(logits[0], labels, loss, draws=row(draws.params, -1))

    return Method(predict, describe=view.describe)


@factory
def augmix_view(
    *,
    severity: float = 3.0,
    width: int = 3,
    depth: int = 3,
    enhancers: bool = False,
    exclude: Collection[str] = (),
) -> Transform:
    """AugMix's images without its loss: a random blend of the image and of chains of ops on it.

    Args:
      severity: Each op's strength is uniform from 0.1 to this, on a scale that ends at 10.
      width: How many chains.
      depth: A chain has from 1 to this many ops.
      enhancers: Whether to add brightness, color, contrast and sharpness. The paper leaves them
        out because its test corruptions resemble them. Their factor is 0.1 + 0.18 × strength, as in
        AugMix's own table, so up to a severity of 5 they change an image less as it rises.
      exclude: Ops never to draw.
    """
    check("from 0.1 to 10", lambda x: 0.1 <= x <= 10, severity=severity)
    check_count(1, width=width, depth=depth)

    def levels(key: Array, shape: Shape) -> Array:
        u = jax.random.uniform(key, shape, jnp.float32, -1, 1)
        return jnp.copysign(0.1 + (severity - 0.1) * abs(u), u) / 10

    table = without({**OPS, **ENHANCERS} if enhancers else OPS, exclude)
    op = random_ops(table, n=1, levels=levels)

    def draw(key: Array, shape: Shape) -> Draw:
        ops_key, blend_key = jax.random.split(key)
        keys = jax.random.split(ops_key, (width, depth))
        u = jax.random.uniform(blend_key, (3, width), jnp.float32)
        gaps = 1e-12 - jnp.log1p(-u[0])
        return {
            "ops": jax.vmap(jax.vmap(lambda key: op.draw(key, shape)))(keys),
            "depth": 1 + below(u[1], depth),
            "weight": gaps / gaps.sum(),  # Dirichlet(1, …, 1).
            "share": u[2, 0],
        }

    def blend(change: Callable[[Draw, Array], Array], draw: Draw, image: Array) -> Array:
        def link(drawn: tuple[Array, Draw], x: Array) -> Array:
            used, op_draw = drawn
            return when(used, functools.partial(change, op_draw), x)

        used = jnp.arange(depth)[None, :] < draw["depth"][:, None]
        chains = over_examples(lambda links: fold(link, links, image), (used, draw["ops"]))
        mixed = sum(w * to_float(x) for w, x in zip(draw["weight"], chains, strict=True))
        return in_format_of(image, (1 - draw["share"]) * to_float(image) + draw["share"] * mixed)

    def move(draw: Draw, x: Array) -> Array:
        if op.move is unmoved:
            return x
        require(
            is_float(x),
            "augmix_view blends copies that have moved apart, so no mask fits it. To use masks, "
            "exclude rotate, shear_x, shear_y, translate_x and translate_y.",
        )
        return blend(op.move, draw, x)

    def describe(draw: Draw) -> str:
        def chain(i: int) -> str:
            links = (op.describe(row(row(draw["ops"], i), j)) for j in range(draw["depth"][i]))
            return f"{draw['share'] * draw['weight'][i]:.2f} × ({', '.join(links)})"

        return " + ".join(map(chain, range(width)))

    return Transform(draw, functools.partial(blend, op.apply), describe, move=move, floats=True)


def jensen_shannon(logits: Array) -> Array:
    """The divergence among the predictions along the first axis, one value an example."""
    log_p = jax.nn.log_softmax(logits)
    log_mean = jax.nn.logsumexp(log_p, 0, keepdims=True) - math.log(len(logits))
    return (jnp.exp(log_p) * (log_p - log_mean)).sum(-1).mean(0)
