"""MoEx (arXiv 2002.11102), which exchanges two examples' moments inside the network."""

import jax
import jax.numpy as jnp
from jax import Array

from randms.core.examples import Draw
from randms.core.method import Method, Network, Prediction, Variables, as_method
from randms.core.options import check_fraction
from randms.core.pickling import factory
from randms.core.pixels import Shape, to_float
from randms.methods.pairs import interpolate, of_partners, pairing
from randms.methods.sites import check_sites


@factory
def moex(
    *, probability: float = 0.25, lam: float = 0.5, site: str = "stem", per_step: bool = False
) -> Method:
    """Gives an example's activations the partner's mean and deviation at each position.

    Args:
      probability: How often. The paper has ¼ on CIFAR and 1 on ImageNet.
      lam: The own label's weight then. The paper has 0.5 on CIFAR and 0.9 on ImageNet.
      site: Where in the network.
      per_step: Whether one coin serves the whole batch.
    """
    check_fraction(probability=probability, lam=lam)

    def draw(key: Array, shape: Shape) -> Draw:
        return {"exchange": jax.random.bernoulli(key, probability)}

    pairs = pairing(draw, name="moex", per_step=per_step)

    def predict(
        key: Array, network: Network, variables: Variables, images: Array, labels: Array
    ) -> Prediction:
        draws = pairs.draw_batch(key, images.shape, axis_name=network.axis_name)
        exchange = draws.params["exchange"].astype(jnp.float32)

        def tap(name: str, x: Array) -> Array:
            if name != site:
                return x
            mean, deviation = own = _moments(x.astype(jnp.float32))
            new_mean, new_deviation = of_partners(own, draws, network)
            exchanged = (x - mean) / deviation * new_deviation + new_mean
            return interpolate(x, exchanged, 1 - exchange)

        logits = network.train(to_float(images), tap=tap).logits
        others = of_partners(labels, draws, network)
        targets = interpolate(labels.astype(jnp.float32), others, 1 - exchange * (1 - lam))
        return Prediction(logits, targets, draws=draws)

    return Method(predict, check_sites([site]), describe=as_method(pairs).describe)


def _moments(x: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation over channels."""
    return x.mean(-1, keepdims=True), jnp.sqrt(x.var(-1, ddof=1, keepdims=True) + 1e-5)
