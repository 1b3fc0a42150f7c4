"""Small grey pictures, and how alike two are once one has been laid over the other."""

import functools
import math
from typing import Any

import numpy as np
from PIL import Image

SIDE = 64
SHAPE = (SIDE, SIDE)
COARSE, SKETCH = 16, 8  # The sides of the smaller forms in which candidates are looked for.


def _view(share: float, down: float = 0, right: float = 0, degrees: float = 0) -> list[list[float]]:
    cos, sin = share * np.cos(np.radians(degrees)), share * np.sin(np.radians(degrees))
    return [[cos, -sin, 2 * down], [sin, cos, 2 * right]]


# The parts of a picture that another may show, as affine maps of points from -1 to 1.
VIEWS = np.array(
    [
        *(_view(1), _view(0.85), _view(0.95, degrees=12), _view(0.95, degrees=-12)),
        *(_view(0.85, down, right) for down in (-0.06, 0.06) for right in (-0.06, 0.06)),
        *(_view(1, 0.07, 0.07), _view(1, 0.07, -0.07), _view(1, 0.09, 0), _view(1, 0, 0.09)),
    ],
    np.float32,
)
# From coarse to fine: a side, the band's two blurs in a thumbnail's pixels, and the steps of
# the alignment.
_LEVELS = [(12, 3.2, 12, 3), (16, 2, 6, 2), (32, 1.2, 3, 2), (64, 0.7, 1.5, 1)]


def thumbnail(image: Image.Image, box: Any = None) -> np.ndarray:
    """The whole picture stretched to a square, whatever size and fit the network gets."""
    return np.asarray(
        image.convert("L").resize(SHAPE, Image.Resampling.BILINEAR, box, reducing_gap=3)
    )


@functools.cache
def orientations(side: int) -> np.ndarray:
    """The eight ways to turn and mirror a flat square, as orders of its cells. The last mirrors."""
    cells = np.arange(side**2).reshape(side, side)
    return np.stack([np.rot90(x, k).ravel() for x in (cells, cells.T) for k in range(4)])


def turned(images: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Each square picture in its own one of the `orientations`."""
    flat = images.reshape(len(images), images.shape[1] ** 2, math.prod(images.shape[3:]))
    return flat[np.c_[: len(images)], orientations(images.shape[1])[turns]].reshape(images.shape)


def shrunk(images: np.ndarray, side: int) -> np.ndarray:
    blur = _resampling(images.shape[1], side, 0.4 * images.shape[1] / side)
    return blur @ images.astype(np.float32) @ blur.T


def sketches(coarse: np.ndarray) -> np.ndarray:
    """Of each of the `VIEWS` of each picture. The product of two is their correlation."""
    bands = (coarse.reshape(len(coarse), -1) @ _sketching()).reshape(len(coarse), len(VIEWS), -1)
    softened = np.tanh(bands / (2 * np.abs(bands).mean(-1, keepdims=True) + 0.3))
    return unit(softened * _window(SKETCH, 0.95, 0.4))


def align(
    fixed: np.ndarray, moving: np.ndarray, views: np.ndarray, wanted: float = -1
) -> tuple[np.ndarray, np.ndarray]:
    """For pairs: how their fine detail correlates, and how far `moving` had to be warped for that.

    This is the affine alignment of Lucas and Kanade, in its inverse compositional form, from each
    pair's one of the `VIEWS`. It ignores the corners, which a turn fills with black. A pair
    that falls short of `wanted` at a coarse level gets 0.
    """
    warps = VIEWS[views]
    correlations, alive = np.zeros(len(fixed)), np.arange(len(fixed))
    for side, fine, broad, steps in _LEVELS:
        if len(alive):
            a, b = (detail(x[alive], side, fine, broad) for x in (fixed, moving))
            warps[alive], found = _refine(a, b, warps[alive], steps)
            correlations[alive] = found if side == SIDE else 0
            alive = alive[found >= min(wanted, 0.85)]
    return correlations, np.abs(warps - np.eye(2, 3)).max((1, 2))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 0.01)


def _refine(
    fixed: np.ndarray, moving: np.ndarray, warps: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    count, side, _ = fixed.shape
    inside = np.flatnonzero(window := _window(side, 0.85, 0.25))
    window, points = window[inside], np.insert(_grid(side)[:, inside], 2, 1, axis=0)
    values = np.stack([fixed, *np.gradient(fixed, 2 / side, axis=(1, 2))], 1)
    values = values.reshape(count, 3, -1).take(inside, 2) * window
    values /= np.linalg.norm(values[:, :1], axis=2, keepdims=True) + 0.01
    target, jacobian = values[:, 0], (values[:, 1:, None] * points).reshape(count, 6, -1)
    inverse = np.linalg.inv(jacobian @ jacobian.mT + 0.3 * np.eye(6, dtype=np.float32))
    for step in range(steps + 1):
        warped = unit(_sample(moving, warps @ points) * window)
        correlations = np.vecdot(warped, target)
        if step < steps:
            error = warped / np.maximum(correlations, 0.5)[:, None] - target
            warps -= warps[..., :2] @ (inverse @ (jacobian @ error[..., None])).reshape(-1, 2, 3)
    if side == SIDE:  # Lines across the whole picture are a layout, which different parts share.
        pair = np.zeros((2, count, side**2), np.float32)
        pair[..., inside] = target, warped
        pair, weights = (
            pair.reshape(2, count, side, side),
            _window(side, 0.85, 0.25).reshape(side, side),
        )
        for axis in (-1, -2):
            pair -= (
                weights * pair.sum(axis, keepdims=True) / (weights.sum(axis, keepdims=True) + 1e-6)
            )
        correlations = np.vecdot(*unit(100 * pair.reshape(2, count, -1)))
    return warps, correlations


def _sample(images: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Bilinearly, at points from -1 to 1."""
    count, side, _ = images.shape
    places = ((points + 1) * (side / 2) - 0.5).clip(0, side - 1.001)
    cells = places.astype(np.int32)
    down, right = (places - np.floor(places)).swapaxes(0, 1)
    first = cells[:, 0] * side + cells[:, 1] + side**2 * np.c_[:count]
    a, b, c, d = (images.ravel().take(first + offset) for offset in (0, 1, side, side + 1))
    return (a + right * (b - a)) * (1 - down) + (c + right * (d - c)) * down


def detail(images: np.ndarray, side: int, fine: float, broad: float) -> np.ndarray:
    """A band of frequencies, in which faint detail counts as much as a strong edge."""
    images, near = images.astype(np.float32), _resampling(side, side, 2)
    sharp, soft = (_resampling(images.shape[1], side, blur) for blur in (fine, broad))
    band = sharp @ images @ sharp.T - soft @ images @ soft.T
    return band / (near @ np.abs(band) @ near.T + 0.5)


@functools.cache
def _sketching() -> np.ndarray:
    """The matrix from a coarse picture to a band of frequencies in each of its views."""
    points = np.hstack(VIEWS @ np.insert(_grid(SKETCH), 2, 1, axis=0))
    squares = np.square(points[..., None] - _grid(COARSE)[:, None]).sum(0)
    return (_gaussian(squares, 0.11) - _gaussian(squares, 0.37)).T


@functools.cache
def _resampling(old: int, new: int, blur: float) -> np.ndarray:
    """The matrix that takes `new` Gaussian means along a line of `old` pixels."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    return _gaussian(np.square(centres[:, None] - np.arange(old)), blur)


def _gaussian(squares: np.ndarray, blur: float) -> np.ndarray:
    weights = np.exp(-squares / (2 * blur**2)).round(6)  # Subnormal numbers would be slow.
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _grid(side: int) -> np.ndarray:
    return (np.indices((side, side), np.float32).reshape(2, -1) + 0.5) * (2 / side) - 1


def _window(side: int, radius: float, edge: float) -> np.ndarray:
    return ((radius - np.hypot(*_grid(side))) / edge + 0.5).clip(0, 1)
