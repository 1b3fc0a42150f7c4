"""Interpolating warps and filters, as Pillow computes them, on one HWC image."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from randms.core.pixels import clip, is_float

FILTERS = ("lanczos", "bicubic", "bilinear", "box", "hamming", "nearest")


def bilinear_warp(image: Array, matrix: Array) -> Array:
    """`affine.warp` with bilinear interpolation. The black outside is never blended in."""
    height, width, channels = image.shape
    x = lax.broadcasted_iota(jnp.float32, (height, width), 1) + 0.5
    y = lax.broadcasted_iota(jnp.float32, (height, width), 0) + 0.5
    u, v = (a * x + b * y + c for a, b, c in matrix)

    def neighbours(t: Array, side: int) -> tuple[Array, Array, Array]:
        before = jnp.floor(t - 0.5)
        first, second = (jnp.clip(before + i, 0, side - 1).astype(jnp.int32) for i in (0, 1))
        return first, second, (t - 0.5 - before)[..., None]

    def read(row: Array, column: Array) -> Array:
        pixels = image.reshape(-1, channels).at[row * width + column]
        return pixels.get(mode="promise_in_bounds").astype(jnp.float32)

    (left, right, across), (top, bottom, down) = neighbours(u, width), neighbours(v, height)
    upper, lower = (_lerp(read(row, left), read(row, right), across) for row in (top, bottom))
    inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    return jnp.where(inside[..., None], _lerp(upper, lower, down), 0).astype(image.dtype)


def enlarge(image: Array, corner: Array, size: Array, *, nearest: bool = False) -> Array:
    """Enlarges the box of this (height, width) to the image's size, bilinearly unless `nearest`."""
    rounds = not is_float(image)

    def along(axis: int, pixels: Array) -> Array:
        # Places are counted in whole units, of which a pixel has `unit`, so all backends agree.
        side, unit = image.shape[axis], 2 * image.shape[axis]
        place = jnp.clip((2 * jnp.arange(side) + 1) * size[axis] - side, 0, unit * (size[axis] - 1))
        if nearest:
            return pixels.take(corner[axis] + (place + side) // unit, axis, mode="clip")
        before, after = (
            pixels.take(corner[axis] + place // unit + i, axis, mode="clip") for i in (0, 1)
        )
        weight = jnp.expand_dims(place % unit, (1 - axis, 2))
        total = before * (unit - weight) + after * weight
        return lax.div(total + side, unit).astype(jnp.uint8) if rounds else total / unit

    return along(0, along(1, image))


def zoom(image: Array, margin: ArrayLike, filter_index: ArrayLike) -> Array:
    """Cuts the fraction `margin` off each side, and enlarges the rest with one of `FILTERS`."""
    pixels = image.astype(jnp.float32)
    for axis, pattern in ((1, "xw,hwc->hxc"), (0, "yh,hwc->ywc")):
        weights = _zoom_weights(image.shape[axis], margin, filter_index)
        pixels = jnp.einsum(pattern, weights, pixels, precision="highest")
        pixels = clip(pixels) if is_float(image) else jnp.clip(jnp.floor(pixels + 0.5), 0, 255)
    return pixels.astype(image.dtype)


def blur(image: Array) -> Array:
    """Pillow's BLUR: the mean of the 5×5 ring about a pixel, the outer two pixels left alone."""
    if min(image.shape[:2]) < 5:
        return image

    def windows(x: Array, side: int) -> Array:
        x = x if is_float(x) else x.astype(jnp.int32)
        return lax.reduce_window(x, np.zeros((), x.dtype), lax.add, (side, side, 1))

    ring = windows(image, 5) - windows(image[1:-1, 1:-1], 3)
    mean = ring / 16 if is_float(image) else (ring + 8) >> 4
    return image.at[2:-2, 2:-2].set(mean.astype(image.dtype))


def _zoom_weights(side: int, margin: ArrayLike, filter_index: ArrayLike) -> Array:
    """The weight of each source pixel (a column) in each output pixel (a row)."""
    start = jnp.round(jnp.multiply(margin, side))
    kept = jnp.maximum(jnp.round(side - jnp.multiply(margin, side)) - start, 1)
    output, source = jnp.arange(side)[:, None], jnp.arange(side)[None, :] - start
    # Twice the distance between their centres times `side`: a whole number, so ties are exact.
    offset = (2 * source + 1) * side - (2 * output + 1) * kept
    d = abs(offset) / (2 * side)

    nearest = ((-side < offset) & (offset <= side)).astype(jnp.float32)
    cubic = jnp.where(d < 1, (1.5 * d - 2.5) * d * d + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2)
    kernels = {
        "lanczos": (d < 3) * jnp.sinc(d) * jnp.sinc(d / 3),
        "bicubic": (d < 2) * cubic,
        "bilinear": (d < 1) * (1 - d),
        "box": nearest,  # When enlarging, the two are the same.
        "hamming": (d < 1) * jnp.sinc(d) * (0.54 + 0.46 * jnp.cos(jnp.pi * d)),
        "nearest": nearest,
    }
    weights = lax.select_n(jnp.int32(filter_index), *(kernels[name] for name in FILTERS))
    weights *= (source >= 0) & (source < kept)
    return weights / weights.sum(1, keepdims=True)


def _lerp(a: Array, b: Array, weight: Array) -> Array:
    return a + (b - a) * weight
