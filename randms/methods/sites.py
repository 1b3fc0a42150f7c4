"""The check that a network taps the sites that a method needs."""

from collections.abc import Callable, Iterable

from jax import Array

from randms.core.method import Network, Variables
from randms.core.options import require
from randms.core.pixels import to_float


def check_sites(sites: Iterable[str]) -> Callable[[Array, Network, Array, Array], Variables]:
    """An `init` that refuses a site which the network lacks, and at which nothing would mix."""
    wanted = list(sites)

    def init(key: Array, network: Network, images: Array, labels: Array) -> Variables:
        known = network.probe(to_float(images)).activations
        for site in wanted:
            require(site in known, f"the network has no site {site!r}; it taps {list(known)}")
        return Variables()

    return init
