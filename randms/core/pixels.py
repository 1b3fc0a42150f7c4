"""The two pixel formats: uint8 for ops, and float32 in [0, 1] for blends and networks."""

import jax.numpy as jnp
from jax import Array, lax

Shape = tuple[int, ...]

MAX_SIDE = 16_384  # Past this, a warp's fixed-point coordinates overflow int32.
CONVERT = (
    "Convert floats in [0, 1] with `jnp.round(images * 255).astype(jnp.uint8)`, and values from 0 "
    "to 255 with `images.astype(jnp.uint8)`."
)


def to_float(image: Array) -> Array:
    return image.astype(jnp.float32) * (1 / 255)


def to_uint8(image: Array) -> Array:
    """The nearest 8-bit image. Undoes `to_float` exactly."""
    return truncate(image * 255 + 0.5)


def truncate(levels: Array) -> Array:
    """Float levels as uint8, clipped and rounded down.

    From 2²³ on, a float32's low bits are its whole part. Unlike a cast, reading them vectorises.
    """
    whole = jnp.floor(jnp.clip(levels.astype(jnp.float32), 0, 255))
    return lax.bitcast_convert_type(whole + 2.0**23, jnp.int32).astype(jnp.uint8)


def check_images(images: Array, layout: str, *, advice: str = CONVERT) -> None:
    """Refuses all but grey or RGB uint8 in `layout`, which is "HWC" or "NHWC"."""
    if images.dtype != jnp.uint8:
        raise TypeError(f"Images must be uint8, not {images.dtype}. {advice}")
    check_layout(images, layout)


def check_layout(images: Array, layout: str) -> None:
    if images.ndim != len(layout) or images.shape[-1] not in (1, 3):
        raise ValueError(f"Images must be {layout} with 1 or 3 channels, not {images.shape}.")
    if 0 in images.shape or max(images.shape[-3:]) > MAX_SIDE:
        raise ValueError(
            f"Images must be non-empty and at most {MAX_SIDE} pixels a side, not {images.shape}."
        )
