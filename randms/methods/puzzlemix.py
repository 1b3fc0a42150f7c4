"""PuzzleMix (arXiv 2009.06962): shows the salient parts of both images, moving them if need be.

The image is cut into b×b cells, each of which takes none, half or all of the partner. It is also
cut into patches, at least 8×8 of them, which are the pieces that move. Neither cut need be even.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from randms import sharding
from randms.core.augmentation import Mixer, Scope
from randms.core.control import is_vectorized, repeat, switch
from randms.core.examples import Draw, Pair
from randms.core.method import Method, Network, Prediction, Variables, apply_draws, as_method
from randms.core.options import check_not_negative, check_positive, require
from randms.core.pickling import factory
from randms.core.pixels import Shape, to_float
from randms.core.sampling import below, symmetric_beta
from randms.methods.graph_cut import cheapest_labels
from randms.methods.pairs import of_partners
from randms.mixers.blend import blend
from randms.objectives.phases import cross_entropy

SHARES = np.array([0, 0.5, 1], np.float32)  # The partner's weight in a cell, by the cell's label.


@factory
def puzzlemix(
    *,
    alpha: float = 1.0,
    grids: tuple[int, ...] = (2, 4, 8, 16),
    beta: float = 1.2,
    gamma: float = 0.5,
    eta: float = 0.2,
    transport: float | None = 0.8,
    per_step: bool = False,
) -> Method:
    """Mixes by the mask that hides the least of both images' saliency (approximate solver).

    Args:
      alpha: λ is drawn from Beta(α, α).
      grids: The numbers of cells a side, of which one is drawn.
      beta: The cost of a border in the mask.
      gamma: The cost of unlike colours meeting at a border, relative to `beta`.
      eta: The weight of the prior that pulls the mask's mean towards 1 − λ.
      transport: The cost of moving a patch; None moves none.
      per_step: Whether one λ and one grid serve the whole batch.
    """
    check_positive(alpha=alpha)
    require(
        len(grids) > 0 and all(isinstance(b, int) and 1 <= b <= 32 for b in grids),
        f"grids must be one or more whole numbers from 1 to 32; got {grids}",
    )
    weights = {"beta": beta, "gamma": gamma, "eta": eta}
    check_not_negative(**weights, transport=0 if transport is None else transport)

    def draw(key: Array, shape: Shape) -> Draw:
        lam_key, grid_key = jax.random.split(key)
        grid = below(jax.random.uniform(grid_key, (), jnp.float32), len(grids))
        return {"lam": symmetric_beta(lam_key, alpha), "grid": grid}

    def solve(sides: list[int], draw: Draw, images: Array) -> tuple[Array, Array]:
        """The mask, and the two images with their patches moved.

        The grid has `draw["cells"]` a side. That is one of `sides`, which have the same patches.
        """
        height, width = images.shape[1:3]
        patches, largest = _patches(sides[0], height, width), max(sides)
        saliency = _pool(draw["saliency"][..., None], patches)[..., 0]
        colours = _pool(images, patches)

        def costs(cells: int) -> list[Array]:
            """Filled up to the largest grid with cells and borders that cost nothing."""
            found = mask_costs(draw["lam"], saliency, colours, cells, **weights)
            return [jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(0, largest - cells)] * 2) for x in found]

        which = jnp.argmax(jnp.array(sides) == draw["cells"])
        problem = switch(which, [functools.partial(costs, side) for side in sides])
        chosen = cheapest_labels(*problem, rounds=rounds(largest), stop=rounds(draw["cells"]))
        cell_of = jnp.arange(patches) * draw["cells"] // patches
        mask = jnp.asarray(SHARES)[chosen[cell_of][:, cell_of]]
        if transport is not None:
            plan = functools.partial(assign_patches, cost=transport)
            sources = jax.vmap(plan)(_normalised(saliency), jnp.stack([mask < 1, mask > 0]))
            images = jax.vmap(_move_patches)(images, sources)
        return mask[_cut(height, patches)][:, _cut(width, patches)], images

    def apply(draw: Draw, pair: Pair) -> Pair:
        height, width, _ = pair.own.image.shape
        sides = [min(cells, height, width) for cells in grids]
        # An accelerator runs every branch, so there the grids with the same patches share one.
        kinds = [_patches(side, height, width) if is_vectorized() else side for side in sides]
        groups = {
            kind: [s for s, k in zip(sides, kinds, strict=True) if k == kind] for kind in kinds
        }
        branch = jnp.array([list(groups).index(kind) for kind in kinds])[draw["grid"]]

        draw = draw | {"cells": jnp.array(sides)[draw["grid"]]}
        branches = [functools.partial(solve, group) for group in groups.values()]
        mask, images = switch(branch, branches, draw, jnp.stack([x.image for x in pair]))
        moved = (example._replace(image=x) for example, x in zip(pair, images, strict=True))
        return blend(Pair(*moved), mask, check=False)

    def describe(draw: Draw) -> str:
        return f"puzzlemix lam={draw['lam']:.3g} grid={grids[draw['grid']]}"

    mixer = Mixer(draw, apply, describe, Scope.STEP if per_step else Scope.EXAMPLE)

    def predict(
        key: Array, network: Network, variables: Variables, images: Array, labels: Array
    ) -> Prediction:
        draws = mixer.draw_batch(key, images.shape, axis_name=network.axis_name)
        own = gradient_saliency(network, to_float(images), labels)
        both = jnp.stack([own, of_partners(own, draws, network)], 1)
        informed = draws._replace(params=draws.params | {"saliency": both})
        mixed, targets = apply_draws(mixer, informed, images, labels, network.axis_name)
        return Prediction(network.train(mixed).logits, targets, draws=draws)

    return Method(predict, describe=as_method(mixer).describe)


def gradient_saliency(network: Network, images: Array, labels: Array) -> Array:
    """How much each pixel moves its example's loss: the gradient's RMS over channels."""
    gradient = jax.grad(lambda x: cross_entropy(network.probe(x).logits, labels).sum())(images)
    return jnp.sqrt(jnp.square(lax.stop_gradient(gradient)).mean(-1))


def rounds(cells: Any) -> Any:
    """The solver's budget for a grid of this side."""
    return 8 + 4 * cells


def mask_costs(
    lam: Array,
    saliency: Array,
    colours: Array,
    cells: int,
    *,
    beta: float,
    gamma: float,
    eta: float,
) -> tuple[Array, Array, Array]:
    """The paper's objective, in the form that `cheapest_labels` takes.

    `saliency` (2×n×n) and `colours` (2×n×n×C) are the means over the two images' patches.
    """
    own, other = _normalised(_pool(saliency[..., None], cells)[..., 0])
    share = jnp.asarray(SHARES)[:, None, None]
    hidden = share * own[None] + (1 - share) * other[None]
    binomial = jnp.stack([lam**2, 2 * lam * (1 - lam), (1 - lam) ** 2])
    prior = -eta / cells**2 * jnp.log(binomial + 1e-8)

    def borders(colours: Array) -> Array:
        """The costs between each cell and the one below it."""
        step = len(colours[0]) // cells
        above, below = colours[:, step - 1 : -1 : step], colours[:, step::step]
        clash = abs(above[:, None] - below[None, :]).mean(-1)
        clash = clash.reshape(2, 2, 1, 1, cells - 1, cells, step).mean(-1)
        (own_own, own_other), (other_own, other_other) = clash  # The image above, and that below.
        # The quadratic in the two cells' shares that equals the clash where each is 0 or 1.
        a, b = SHARES[:, None, None, None], SHARES[None, :, None, None]
        jump = (own_other + other_own - own_own - other_other) / 2
        slopes = a * (other_own - own_own - jump) + b * (own_other - own_own - jump)
        return beta / (16 * cells) * ((1 + gamma * jump) * (a - b) ** 2 + gamma * slopes)

    across = borders(colours.swapaxes(1, 2)).swapaxes(2, 3)
    return hidden + prior[:, None, None], borders(colours), across


def assign_patches(saliency: Array, visible: Array, cost: float) -> Array:
    """For each of n×n places, the patch to show there, by the paper's auction.

    In each of n rounds every patch bids for its cheapest place, and a patch that is outbid finds
    that place dearer from then on. A place with no bidder keeps its own patch.
    """
    n = len(saliency)
    places = np.arange(n * n)
    rows, columns = (np.subtract.outer(t, t) for t in np.divmod(places, n))
    travel = (cost * (rows**2 + columns**2) / max(n - 1, 1) ** 2).astype(np.float32)

    # In n rounds a patch gets no further than its n best places.
    gains, shortlist = lax.top_k(saliency.reshape(-1, 1) * visible.reshape(1, -1) - travel, n)
    nobody = jnp.full(n * n, n * n)

    def winners(wanted: Array, bid: Array) -> Array:
        """For each place, the first of its highest bidders."""
        if is_vectorized():  # An accelerator is slow to scatter.
            bids = jnp.where(wanted[None, :] == places[:, None], bid[None, :], -jnp.inf)
            unsold = jnp.full((n * n, 1), jnp.finfo(bid.dtype).min)
            return jnp.hstack([bids, unsold]).argmax(1)
        highest = jnp.full(n * n, -jnp.inf).at[wanted].max(bid)
        return nobody.at[wanted].min(jnp.where(bid == highest[wanted], places, nobody))

    def auction(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        gains = state[0]
        choice = gains.argmax(1)
        wanted = shortlist[places, choice]
        winner = winners(wanted, gains.max(1))
        outbid = winner[wanted] != places
        return gains - outbid[:, None] * jax.nn.one_hot(choice, n), winner

    _, winner = repeat(auction, n, sharding.vary_alike((gains, nobody)))
    return jnp.where(winner == nobody, places, winner).reshape(n, n)


def _patches(cells: int, height: int, width: int) -> int:
    """The patches a side for a grid of so many cells."""
    return cells * max(min(8, height, width) // cells, 1)


def _move_patches(image: Array, sources: Array) -> Array:
    n, (height, width, _) = len(sources), image.shape
    source_of_pixel = sources[_cut(height, n)][:, _cut(width, n)]

    def read_from(source: Array, axis: int) -> Array:
        side = image.shape[axis]
        starts = np.searchsorted(_cut(side, n), np.arange(n))
        offset = np.expand_dims(np.arange(side) - starts[_cut(side, n)], 1 - axis)
        return jnp.minimum(jnp.asarray(starts)[source] + offset, side - 1)

    return image[read_from(source_of_pixel // n, 0), read_from(source_of_pixel % n, 1)]


def _cut(side: int, parts: int) -> np.ndarray:
    """The part that each pixel along a side belongs to."""
    return np.arange(side) * parts // side


def _pool(images: Array, parts: int) -> Array:
    """NHWC images' means over a grid of parts × parts."""
    members = (np.eye(parts, dtype=np.float32)[_cut(side, parts)] for side in images.shape[1:3])
    rows, columns = (member / member.sum(0) for member in members)
    return jnp.einsum("nhwc,hy,wx->nyxc", images, rows, columns, precision="highest")


def _normalised(maps: Array) -> Array:
    """Each map with a sum of 1. One that is all zero becomes uniform."""
    maps = maps + 1e-30
    return maps / maps.sum((1, 2), keepdims=True)
