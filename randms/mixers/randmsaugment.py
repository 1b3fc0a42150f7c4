"""RandMSAugment (arXiv 2311.16508): the three pairings of its three components.

FT is Preset-RandAugment's feature transform, IP is Mixup's interpolation, and RP is ResizeMix's
resize-and-paste. The paper's x₁, which gets pasted, is a pair's `own`, and x₂ its `other`.

The options that these factories share:
  alpha: IP draws λ from Beta(α, α).
  scale: The range of RP's patch side, as a fraction of the image's.
  n, cutout, exclude: FT's options; see `preset_randaugment`.
"""

import dataclasses
import functools
import itertools
from collections.abc import Collection, Sequence

import jax
import jax.numpy as jnp
from jax import Array

from randms.core.augmentation import Mixer, Scope, Transform
from randms.core.combinators import both_apart, both_same, chain, maybe, one_of
from randms.core.control import switch, when
from randms.core.examples import Draw, Example, Pair
from randms.core.options import check_fraction
from randms.core.pickling import factory
from randms.core.pixels import Shape
from randms.mixers.mixup import mixup
from randms.mixers.resizemix import resizemix
from randms.transforms.preset_randaugment import preset_randaugment

Range = tuple[float, float]


@factory
def randmsaugment(
    *,
    alpha: float = 1.0,
    scale: Range = (0.2, 0.8),
    n: int = 2,
    cutout: bool = False,
    exclude: Collection[str] = (),
    threshold: float = 0.5,
    weights: tuple[float, float, float] = (1, 1, 1),
) -> Mixer:
    """One of FT + IP, FT + RP and IP + RP: the paper's Algorithm 2.

    `weights` are the odds of the three. Table 7 emphasises a component by giving 0 to the pairing
    that lacks it. For `threshold`, see `ip_rp`.
    """
    xform = preset_randaugment(n=n, cutout=cutout, exclude=exclude)
    last = ip_rp(alpha=alpha, scale=scale, threshold=threshold)
    return _one_of_pairings(xform, mixup(alpha=alpha), _onto_partner(scale), last, weights=weights)


@factory
def randmsaugment_minus(
    *,
    alpha: float = 1.0,
    scale: Range = (0.2, 0.8),
    n: int = 2,
    cutout: bool = False,
    exclude: Collection[str] = (),
) -> Mixer:
    """RandMSAugment⁻: FT + IP or FT + RP, by a coin."""
    xform = preset_randaugment(n=n, cutout=cutout, exclude=exclude)
    return _one_of_pairings(xform, mixup(alpha=alpha), _onto_partner(scale))


@factory
def ft_ip(
    *, alpha: float = 1.0, n: int = 2, cutout: bool = False, exclude: Collection[str] = ()
) -> Mixer:
    """Applies the same ops to both images, then interpolates them."""
    xform = preset_randaugment(n=n, cutout=cutout, exclude=exclude)
    return chain(both_same(xform), mixup(alpha=alpha))


@factory
def ft_rp(
    *, scale: Range = (0.2, 0.8), n: int = 2, cutout: bool = False, exclude: Collection[str] = ()
) -> Mixer:
    """Gives each image its own ops or none, by a coin, then pastes one into the other."""
    xform = preset_randaugment(n=n, cutout=cutout, exclude=exclude)
    return chain(both_apart(maybe(xform)), _onto_partner(scale))


@factory
def ip_rp(
    *,
    alpha: float = 1.0,
    scale: Range = (0.2, 0.8),
    threshold: float = 0.5,
    alternate: bool = False,
) -> Mixer:
    """Interpolates, then pastes with the interpolation as the patch or as the background.

    It is the patch when the scale exceeds `threshold`. The default compares sides; √½ compares
    areas. With `alternate` (the paper's §7.2), a coin for the patch and another for the background
    decide whether the interpolation takes that place.
    """
    check_fraction(threshold=threshold)
    interp, paste = mixup(alpha=alpha), _onto_partner(scale)

    def draw(key: Array, shape: Shape) -> Draw:
        interp_key, paste_key, coin_key = jax.random.split(key, 3)
        return {
            "interp": interp.draw(interp_key, shape),
            "paste": paste.draw(paste_key, shape),
            "coins": jax.random.bernoulli(coin_key, shape=(2,)) if alternate else None,
        }

    def places(draw: Draw) -> tuple[Array, Array]:
        """Whether the interpolation is the patch, and whether it is the background."""
        if alternate:
            return tuple(draw["coins"])
        return draw["paste"]["scale"] > threshold, draw["paste"]["scale"] <= threshold

    def apply(draw: Draw, pair: Pair) -> Pair:
        def layer(interpolated: Array, plain: Example) -> Example:
            return when(interpolated, lambda _: interp.apply(draw["interp"], pair).own, plain)

        layers = Pair(*map(layer, places(draw), pair))
        return pair._replace(own=paste.apply(draw["paste"], layers).own)

    def describe(draw: Draw) -> str:
        used = " and ".join(itertools.compress(("patch", "background"), places(draw))) or "neither"
        return f"{interp.describe(draw['interp'])} as {used}; {paste.describe(draw['paste'])}"

    scope = {"interp": interp.scope, "paste": paste.scope, "coins": Scope.EXAMPLE}
    return Mixer(draw, apply, describe, scope)


def _one_of_pairings(
    xform: Transform,
    interp: Mixer,
    paste: Mixer,
    *others: Mixer,
    weights: Sequence[float] | None = None,
) -> Mixer:
    """FT + IP, FT + RP or one of `others`, with the first two sharing one run of FT.

    An accelerator runs every branch of a choice, and FT is most of the work.
    """
    ft = both_apart(maybe(xform))
    pairings = one_of(chain(both_same(xform), interp), chain(ft, paste), *others, weights=weights)

    def apply(draw: Draw, pair: Pair) -> Pair:
        choice, ((same_ops, lam), (apart, place), *rest) = draw["choice"], draw["parts"]
        # `both_same` is `ft` with both coins up and one draw of ops.
        same = jax.tree.map(lambda x: jnp.stack([x, x]), {"choice": 1, "parts": ((), same_ops)})
        ft_draw = jax.tree.map(functools.partial(jnp.where, choice == 0), same, apart)
        pair = when(choice < 2, functools.partial(ft.apply, ft_draw), pair)

        mixers = zip((interp, paste, *others), (lam, place, *rest), strict=True)
        return switch(choice, [functools.partial(m.apply, d) for m, d in mixers], pair)

    return dataclasses.replace(pairings, apply=apply)


def _onto_partner(scale: Range) -> Mixer:
    """The paper's RP(x₁, x₂), which is `resizemix` with the two images' roles exchanged."""
    paste = resizemix(scale=scale)

    def apply(draw: Draw, pair: Pair) -> Pair:
        return pair._replace(own=paste.apply(draw, Pair(pair.other, pair.own)).own)

    return dataclasses.replace(paste, apply=apply)
