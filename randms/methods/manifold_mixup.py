"""Manifold Mixup (arXiv 1806.05236), which mixes examples inside the network."""

import jax
import jax.numpy as jnp
from jax import Array

from randms.core.augmentation import Draws
from randms.core.method import Method, Network, Prediction, Variables, as_method
from randms.core.options import require
from randms.core.pickling import factory
from randms.core.pixels import to_float
from randms.core.sampling import below
from randms.methods.pairs import interpolate, of_partners, pairing
from randms.methods.sites import check_sites
from randms.mixers.mixup import mixup


@factory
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
        predict, check_sites(site for site in sites if site != "input"), describe=describe
    )
