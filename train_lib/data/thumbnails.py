"""Small pictures by which copies are known, and the test of whether two show one picture."""

import functools

import numpy as np
from PIL import Image

SIDE = 24
SHAPE = (SIDE, SIDE, 3)

# Two thumbnails show one picture if, once one has the other's orientation and tones, their fine
# detail correlates this well, they differ by no more than this share of their local contrast, no
# region's colour differs by more than these levels, and no one spot stands out.
MIN_CORRELATION = 0.62
MAX_DIFFERENCE = 0.14
MAX_TINT = 16
# On a plain ground most of the contrast is an outline, which different things share. So these must
# also correlate this well, or else differ this little.
PLAIN_CORRELATION = 0.95
PLAIN_DIFFERENCE = 0.045
# A simple shape is often another's mirror image, or a brighter one, by chance. So these must agree
# within so many levels as they stand.
SIMPLE_LEVELS = 8

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_ROUNDING = 0.55  # Levels.
_CELLS = (1, 2)  # The axes of rows and columns.

Box = tuple[float, float, float, float]


def thumbnail(image: Image.Image, box: Box | None = None) -> np.ndarray:
    """The whole picture stretched to a small square, whatever size and fit the network gets."""
    return np.asarray(
        image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box, reducing_gap=3).convert("RGB")
    )


@functools.cache
def orientations(side: int) -> np.ndarray:
    """The eight ways to turn and mirror a flattened square, as orders of its cells."""
    cells = np.arange(side**2).reshape(side, side)
    return np.stack([np.rot90(x, k).ravel() for x in (cells, cells.T) for k in range(4)])


def sketch(thumbnails: np.ndarray, side: int) -> np.ndarray:
    """Smaller still, grey and flat. The product of two is their correlation."""
    return _unit(_block_means(_luma(thumbnails), side))


def compare(
    left: np.ndarray, right: np.ndarray, simple: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For pairs of thumbnails: whether they show one picture, and whether it was turned.

    `simple` marks the pairs of simple shapes.
    """
    orders = orientations(SIDE)
    fixed, moved = texture(left), texture(right)
    fits = np.stack([np.vecdot(fixed, moved.take(order, axis=1)) for order in orders], axis=1)
    fits[:, 0] += 1e-3  # A symmetric picture counts as not turned.
    turns, same = fits.argmax(axis=1), fits.max(axis=1) >= MIN_CORRELATION
    if same.any():
        left, right = left[same].astype(np.float32), right[same].astype(np.float32)
        aligned = right.reshape(len(right), -1, 3)[np.c_[: len(right)], orders[turns[same]]]
        equal = np.abs(left - right).max(axis=(1, 2, 3)) <= SIMPLE_LEVELS
        alike = _differ_in_tone_alone(left, aligned.reshape(left.shape))
        same[same] = alike & (equal | ~simple[same])
    return same, turns > 0


def is_simple(thumbnails: np.ndarray) -> np.ndarray:
    """Whether each is one figure on a plain ground: solid, or a symmetric line drawing."""
    figure = _figure(thumbnails.astype(np.float32))
    figure = ((figure / (figure.max(axis=_CELLS, keepdims=True) + 1e-3) - 0.1) / 0.85).clip(0, 1)
    area = figure.sum(axis=_CELLS) + 1e-3
    edges = sum(np.abs(np.diff(figure, 1, axis, 0, 0)).sum(axis=_CELLS) for axis in _CELLS)
    convex_edges = sum(2 * figure.max(axis=axis).sum(axis=1) for axis in _CELLS)
    thin, flat = area < 0.6 * edges, (figure == 1).sum(axis=_CELLS) > 0.35 * (area - 25)
    solid = (edges <= 1.03 * convex_edges) & flat & ~thin

    # About its centre, a symmetric figure has no moments that are odd in x, or none odd in y.
    def mean(values: np.ndarray) -> np.ndarray:
        return (figure * values).sum(axis=_CELLS) / area

    y, x = (c - mean(c)[:, None, None] for c in np.indices((1, SIDE, SIDE), np.float32)[1:])
    skew = np.minimum(
        *(np.abs(mean(u * u * u)) + np.abs(mean(u * v * v)) for u, v in [(x, y), (y, x)])
    )
    drawing = thin & (skew < 0.02 * mean(x * x + y * y) ** 1.5)
    return ((figure == 0).mean(axis=_CELLS) > 0.25) & (solid | drawing)


def _differ_in_tone_alone(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    swap = (a - b).mean(axis=(1, 2, 3), keepdims=True) > 0
    dark, bright = np.where(swap, b, a), np.where(swap, a, b)
    expected = _retoned(dark, bright)
    residual = bright - expected.clip(0, 255)
    grey = _luma(residual)
    contrast = np.minimum(_contrast(_luma(expected.clip(0, 255))), _contrast(_luma(bright)))

    # A change of tone clips highlights and shadows inside a cell, which its mean does not show.
    at_risk = (1 - np.minimum(245 - expected, dark) / (2 * _contrast(dark) + 4)).clip(0, 1)
    clipped = np.abs(expected - dark) * at_risk / 2
    excess = (np.abs(grey) - _luma(clipped)).clip(0)

    figure = _figure(dark)
    plain = (figure <= 2).mean(axis=_CELLS) > 0.1
    correlation = np.vecdot(_unit(_detail(_luma(a))), _unit(_detail(_luma(b))))
    share = np.where(plain & (correlation < PLAIN_CORRELATION), PLAIN_DIFFERENCE, MAX_DIFFERENCE)
    overall = _rms(excess) <= _ROUNDING + share * _rms(contrast)

    # Different pictures can share their strongest edges, as a frame or a mark. The rest must agree.
    nearby = _widened(contrast)
    calm = (nearby < 0.3 * nearby.max(axis=_CELLS, keepdims=True)) & (clipped.max(axis=-1) < 4)
    calm[plain] &= figure[plain] > 8
    inner = _rms(calm * excess) <= _ROUNDING + 2 * MAX_DIFFERENCE * _rms(calm * contrast)

    tint = np.abs(_block_means(np.moveaxis(residual - grey[..., None], -1, 0), 6)).max(axis=0)
    tint -= _block_means(clipped.max(axis=-1), 6)
    colours = np.abs(residual).max(axis=-1)
    ceiling = _noise_ceiling(colours, np.minimum(_contrast(dark), _contrast(bright)).max(axis=-1))
    spotless = excess <= _noise_ceiling(np.abs(grey), contrast)
    spotless &= colours - 2 * clipped.max(axis=-1) <= 1.2 * ceiling
    return overall & inner & (tint.max(axis=_CELLS) <= MAX_TINT) & spotless.all(axis=_CELLS)


def _noise_ceiling(error: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """The most that resampling and compression explain in each cell, judged by all the others.

    Their error is spread over the picture. What moved before a fixed camera is in one place.
    """
    nearby = _widened(contrast)
    scale = nearby + nearby.mean(axis=_CELLS, keepdims=True) + 1
    at_edges = 5 * scale * np.quantile(error / scale, 0.8, axis=_CELLS, keepdims=True)
    anywhere = 3.5 * np.quantile(error, 0.9, axis=_CELLS, keepdims=True)
    return 1.5 + 0.05 * contrast + np.maximum(at_edges, anywhere)


def _retoned(dark: np.ndarray, bright: np.ndarray) -> np.ndarray:
    """`dark` through the tone curve and blur that bring it nearest to `bright`, not yet clipped."""
    x, count = dark / 255, len(dark)
    terms = np.stack([np.ones_like(x), x, np.sqrt(x), x * x, _detail(x)], 1).reshape(count, 5, -1)
    weighted = terms * np.where(bright < 245, 1, np.float32(0.01)).reshape(count, 1, -1)
    gram = (weighted @ terms.mT).astype(np.float64) + 1e-3 * np.eye(5)
    weights = np.linalg.solve(gram, weighted @ (bright - dark).reshape(count, -1, 1))
    return dark + (weights.astype(np.float32).mT @ terms).reshape(dark.shape)


def _figure(images: np.ndarray) -> np.ndarray:
    """How far each cell is from the usual colour of the border."""
    border = np.concatenate([images[:, [0, -1]], images.swapaxes(1, 2)[:, [0, -1]]], axis=1)
    return np.abs(images - np.median(border, axis=_CELLS, keepdims=True)).max(axis=-1)


def _luma(images: np.ndarray) -> np.ndarray:
    """The part of a picture that JPEG keeps best."""
    return (images.reshape(-1, 3).astype(np.float32) @ _LUMA).reshape(images.shape[:-1])


def _block_means(images: np.ndarray, side: int) -> np.ndarray:
    shrink = np.eye(side, dtype=np.float32).repeat(SIDE // side, axis=1) * side / SIDE
    return shrink @ images @ shrink.T


def _unit(images: np.ndarray) -> np.ndarray:
    flat = images.reshape(len(images), -1)
    flat = flat - flat.mean(axis=1, keepdims=True)
    return flat / (np.sqrt(np.vecdot(flat, flat))[:, None] + 0.01)


def _neighbours(images: np.ndarray) -> list[np.ndarray]:
    before, after = np.r_[0, : SIDE - 1], np.r_[1:SIDE, SIDE - 1]
    return [images.take(index, axis) for axis in _CELLS for index in (before, after)]


def _detail(images: np.ndarray) -> np.ndarray:
    return images - sum(_neighbours(images)) / 4


def _contrast(images: np.ndarray) -> np.ndarray:
    return np.ptp([images, *_neighbours(images)], axis=0)


def _widened(images: np.ndarray) -> np.ndarray:
    return np.max([images, *_neighbours(images)], axis=0)


def texture(thumbnails: np.ndarray) -> np.ndarray:
    """Fine detail, in which the faint counts nearly as much as the strong."""
    return _unit(np.tanh(_detail(_luma(thumbnails)) / 4))


def _rms(images: np.ndarray) -> np.ndarray:
    return np.sqrt((images**2).mean(axis=_CELLS))
