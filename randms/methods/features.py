"""Manifold Mixup and MoEx, which mix examples inside the network."""

from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
from jax import Array

from randms.augmentation import Draw, Draws
from randms.method import Method, Network, Prediction, Variables, as_method
from randms.methods.pairs import interpolate, of_partners, pairing
from randms.mixers import mixup
from randms.options import require
from randms.pixels import Shape, to_float
from randms.sampling import below


def manifold_mixup(
    *,
    alpha: float = 2.0,
    sites: tuple[str, ...] = ("input", "stage1", "stage2"),
    per_step: bool = False,
) -> Method:
    """Mixup of the images or of a hidden layer's activations.

    Args:
      alpha: λ is drawn from Beta(α, α).
      sites: Where it may happen: "input", or any site of the network's tap. A step uses one for
        the whole batch, so that no example meets a partner that is already mixed.
      per_step: Whether one λ serves the whole batch.
    """
    require(
        not isinstance(sites, str) and len(set(sites)) == len(sites) > 0,
        f"sites must be a list of one or more different names; got {sites!r}",
    )
    pairs = pairing(mixup(alpha=alpha).draw, name="mixup", per_step=per_step)

    def predict(
        key: Array, network: Network, variables: Variables, images: Array, labels: Array
    ) -> Prediction:
        pair_key, site_key = jax.random.split(key)
        draws = pairs.draw_batch(pair_key, images.shape, axis_name=network.axis_name)
        chosen = below(jax.random.uniform(site_key, (), jnp.float32), len(sites))

        def mix(x: Array, lam: Array) -> Array:
            return interpolate(x, of_partners(x, draws, network), lam)

        def tap(site: str, x: Array) -> Array:
            if site not in sites:
                return x
            return mix(x, jnp.where(sites.index(site) == chosen, draws.params["lam"], 1))

        logits = network.train(tap("input", to_float(images)), tap=tap).logits
        targets = mix(labels.astype(jnp.float32), draws.params["lam"])
        return Prediction(logits, targets, draws=(draws, jnp.full(len(images), chosen)))

    def describe(draw: tuple[Draws, Array]) -> str:
        return f"{as_method(pairs).describe(draw[0])} at {sites[draw[1]]}"

    return Method(
        predict, _check_sites(site for site in sites if site != "input"), describe=describe
    )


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
    require(0 <= probability <= 1, f"probability must be from 0 to 1; got {probability}")
    require(0 <= lam <= 1, f"lam must be from 0 to 1; got {lam}")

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

    return Method(predict, _check_sites([site]), describe=as_method(pairs).describe)


def _moments(x: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation over channels."""
    return x.mean(-1, keepdims=True), jnp.sqrt(x.var(-1, ddof=1, keepdims=True) + 1e-5)


def _check_sites(sites: Iterable[str]) -> Callable[[Array, Network, Array, Array], Variables]:
    """An `init` that refuses a site which the network lacks, and at which nothing would mix."""
    wanted = list(sites)

    def init(key: Array, network: Network, images: Array, labels: Array) -> Variables:
        known = network.probe(to_float(images)).activations
        for site in wanted:
            require(site in known, f"the network has no site {site!r}; it taps {list(known)}")
        return Variables()

    return init
