"""AutoMix (arXiv 2103.13027): a small attention block learns the mask.

The network is the student, and its own head classifies the mixed images. The method adds the block,
a second head for the clean images, and a slowly following copy of the student. The block reads the
copy's features, and is trained to make mixtures that the copy classifies as their labels say.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from randms import sharding
from randms.core.augmentation import Draws
from randms.core.method import Forward, Method, Network, Prediction, Variables, as_method
from randms.core.options import check_decay, check_not_negative, require
from randms.core.pickling import factory
from randms.core.pixels import to_float
from randms.methods.pairs import interpolate, of_partners, pairing
from randms.mixers.mixup import mixup
from randms.objectives.phases import cross_entropy

Layer = dict[str, Array]  # A linear layer, or a 1×1 convolution: "kernel" and "bias".

LOPSIDED = 0.08  # With λ this near to 0 or 1, the student gets plain Mixup.
MARGIN = 0.1  # How far a mask's mean may stray from 1 − λ at no cost.
FINAL_MOMENTUM = 0.999999


class Copy(NamedTuple):
    params: Any
    steps: Array


@factory
def automix(
    *,
    alpha: float = 2.0,
    momentum: float = 0.999,
    area_weight: float = 0.1,
    lam_input: bool = False,
    per_step: bool = False,
) -> Method:
    """Mixes by a mask that an attention block learns to draw from both images' features.

    Args:
      alpha: λ is drawn from Beta(α, α).
      momentum: The copy's, before it rises towards 1.
      area_weight: The weight of the loss that keeps a mask's mean near 1 − λ.
      lam_input: Whether the block sees λ, as in the authors' ImageNet recipe. In their CIFAR and
        Tiny-ImageNet recipes it does not.
      per_step: Whether one λ serves the whole batch.
    """
    check_decay(momentum=momentum)
    check_not_negative(area_weight=area_weight)
    pairs = pairing(mixup(alpha=alpha).draw, name="automix", per_step=per_step)

    def init(key: Array, network: Network, images: Array, labels: Array) -> Variables:
        forward = network.probe(to_float(images))
        channels, inputs = (_features(forward).shape[-1] + extra for extra in (0, lam_input))
        query_key, value_key, head_key = jax.random.split(key, 3)
        block = {
            "query": _layer(query_key, inputs, max(channels // 2, 1)),
            "value": _layer(value_key, inputs, 1),
        }
        head = _layer(head_key, forward.activations["pooled"].shape[-1], labels.shape[-1])
        copy = Copy(jax.tree.map(jnp.copy, network.params), jnp.int32(0))
        return Variables({"block": block, "head": head}, copy)

    def predict(
        key: Array, network: Network, variables: Variables, images: Array, labels: Array
    ) -> Prediction:
        axis_name, size, clean = network.axis_name, len(images), to_float(images)
        labels, block = labels.astype(jnp.float32), variables.params["block"]

        def through_copy(images: Array) -> Forward:
            return network.probe(images, params=variables.state.params, train=True)

        features = _features(through_copy(clean)).astype(jnp.float32)

        def mask(draws: Draws) -> Array:
            lam, own = draws.params["lam"], features
            other = of_partners(features, draws, network)
            if lam_input:
                own, other = _with_channel(own, lam), _with_channel(other, 1 - lam)
            return jax.image.resize(mix_block(block, own, other), clean.shape[:3], "nearest")

        def mix(draws: Draws, mask: Array) -> tuple[Array, Array]:
            other_images, other_labels = of_partners((images, labels), draws, network)
            mixed = interpolate(clean, to_float(other_images), 1 - mask)
            return mixed, interpolate(labels, other_labels, draws.params["lam"])

        for_student, for_block = (
            pairs.draw_batch(key, images.shape, axis_name=axis_name)
            for key in jax.random.split(key)
        )

        lam = for_student.params["lam"][:, None, None]
        lopsided = jnp.minimum(lam, 1 - lam) <= LOPSIDED
        given = jnp.where(lopsided, 1 - lam, lax.stop_gradient(mask(for_student)))
        mixed, targets = mix(for_student, given)
        student = network.train(jnp.concatenate([clean, mixed]))
        clean_logits = _linear(variables.params["head"], student.activations["pooled"][:size])

        learning = mask(for_block)
        mixed, block_targets = mix(for_block, learning)
        excess = learning.mean((1, 2)) - (1 - for_block.params["lam"])
        if per_step:  # The examples that share a λ need its area only on average.
            excess = sharding.mean(excess.mean(), axis_name)

        loss = (
            cross_entropy(clean_logits, labels).mean()
            + cross_entropy(through_copy(mixed).logits, block_targets).mean()
            + area_weight * jax.nn.relu(abs(excess) - MARGIN).mean()
        )
        return Prediction(student.logits[size:], targets, loss, draws=for_student)

    def update(variables: Variables, params: Any, progress: Array) -> Copy:
        copy = variables.state
        # A warm-up, without which a short run's copy would still hold its random first weights.
        rate = jnp.maximum(1 - momentum, 9 / (10 + copy.steps))
        fade = jnp.where(progress < 0.1, 1, (1 + jnp.cos(jnp.pi * progress)) / 2)
        rate = fade * rate + (1 - fade) * (1 - FINAL_MOMENTUM)
        return Copy(optax.incremental_update(params, copy.params, rate), copy.steps + 1)

    return Method(predict, init, update, as_method(pairs).describe)


def mix_block(block: dict[str, Layer], own: Array, other: Array) -> Array:
    """The partner's weight at each position, N×h×w, from two batches of NHWC features."""
    size, height, width, _ = own.shape
    own, other = (x.reshape(size, height * width, -1) for x in (own, other))
    queries, keys = _linear(block["query"], own), _linear(block["query"], other)
    attention = jax.nn.softmax(queries @ keys.mT / math.sqrt(keys.shape[-1]))
    weights = jax.nn.sigmoid(attention @ _linear(block["value"], other))
    return weights[..., 0].reshape(size, height, width)


def _features(forward: Forward) -> Array:
    """The activations of the last stage but one."""
    stages = [x for site, x in forward.activations.items() if site.startswith("stage")]
    require(
        len(stages) >= 2 and "pooled" in forward.activations,
        'automix needs a network that taps "stage1", "stage2" and "pooled"',
    )
    return stages[-2]


def _layer(key: Array, inputs: int, outputs: int) -> Layer:
    kernel = 0.01 * jax.random.normal(key, (inputs, outputs), jnp.float32)
    return {"kernel": kernel, "bias": jnp.zeros(outputs, jnp.float32)}


def _linear(layer: Layer, x: Array) -> Array:
    return x @ layer["kernel"] + lax.broadcast(layer["bias"], x.shape[:-1])


def _with_channel(features: Array, values: Array) -> Array:
    channel = jnp.broadcast_to(values[:, None, None, None], (*features.shape[:3], 1))
    return jnp.concatenate([features, channel], -1)
