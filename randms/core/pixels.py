"""The two pixel formats: uint8, and float32 in [0, 1].

An op returns the format that it was given. Blends and networks take floats.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

Shape = tuple[int, ...]

MAX_SIDE = 16_384  # Past this, a warp's fixed-point coordinates overflow int32.
CONVERT = (
    "Convert floats in [0, 1] with `jnp.round(images * 255).astype(jnp.uint8)`, and values from 0 "
    "to 255 with `images.astype(jnp.uint8)`."
)


def is_float(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.floating)


def is_grey_or_rgb(shape: Shape) -> bool:
    return shape[-1] in (1, 3)


def white(image: Array) -> int:
    return 1 if is_float(image) else 255


def to_float(image: Array) -> Array:
    return image.astype(jnp.float32) if is_float(image) else image.astype(jnp.float32) * (1 / 255)


def to_uint8(image: Array) -> Array:
    """The nearest 8-bit image. Undoes `to_float` exactly."""
    return truncate(image * 255 + 0.5) if is_float(image) else image


def in_format_of(image: Array, floats: Array) -> Array:
    """Floats in [0, 1], rounded to 8 bits if `image` has those."""
    return floats if is_float(image) else to_uint8(floats)


def saturate(image: Array, values: Array) -> Array:
    """Float values on `image`'s own scale, clipped to its format. Like Pillow, it truncates."""
    return clip(values) if is_float(image) else truncate(values)


def truncate(levels: Array) -> Array:
    """Float levels as uint8, clipped and rounded down.

    From 2²³ on, a float32's low bits are its whole part. Unlike a cast, reading them vectorises.
    """
    whole = jnp.floor(jnp.clip(levels.astype(jnp.float32), 0, 255))
    return lax.bitcast_convert_type(whole + 2.0**23, jnp.int32).astype(jnp.uint8)


@jax.custom_jvp
def clip(x: Array) -> Array:
    """Into [0, 1]. Black and white keep their whole gradient, which `jnp.clip` would halve."""
    return jnp.clip(x, 0, 1)


clip.defjvps(lambda tangent, clipped, x: jnp.where(clipped == x, tangent, 0))


def check_images(images: Array, layout: str) -> None:
    """Refuses all but grey or RGB uint8 in `layout`, which is "HWC" or "NHWC"."""
    if images.dtype != jnp.uint8:
        raise TypeError(f"Images must be uint8, not {images.dtype}. {CONVERT}")
    check_layout(images, layout)
    check_colour(images.shape, "This function")


def check_colour(shape: Shape, name: str) -> None:
    if not is_grey_or_rgb(shape):
        raise ValueError(f"{name} needs grey or RGB images, and these have {shape[-1]} channels.")


def check_layout(images: Array, layout: str) -> None:
    if images.ndim != len(layout):
        raise ValueError(f"Images must be {layout}, not of shape {images.shape}.")
    height, width, channels = images.shape[-3:]
    if channels > max(height, 4) and (channels == width or (height in (1, 3) and width > 4)):
        raise ValueError(
            f"Images must be {layout}, and the shape {images.shape} seems to have its channels "
            "first. Move them with `jnp.moveaxis(images, -3, -1)`."
        )
    if 0 in images.shape or max(height, width) > MAX_SIDE:
        raise ValueError(
            f"Images must be non-empty and at most {MAX_SIDE} pixels a side, not {images.shape}."
        )
