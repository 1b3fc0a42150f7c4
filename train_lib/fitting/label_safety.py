"""Finds the flip and the ops that destroy a label, from the training images alone.

Images are compared in several views, each blind to something: level, colour, place or size. An op
that only makes images harder leaves some view in which two classes stay apart. A harmful one takes
two classes that were plainly apart, and mingles them in every view.

It is all NumPy and Pillow, since compiling our own ops would take longer than the whole check.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from scipy import special

from randms.transforms.preset_randaugment import PRESET

Picture = Image.Image
Op = Callable[[Picture, float], Picture]
Views = Sequence[np.ndarray]  # Each is (images, versions, features). Version 0 is unchanged.

SIDE = 32  # Images are compared at this size.
FEWEST, MOST = 4, 48  # The images that speak for a class.
CHANCE = 0.002  # How often a view may show a mirrored pair of classes where there is none.
SUSPECTS = 200  # The most such pairs that are looked into.
TRIED_CLASSES, TRIED_IMAGES, DRAWS = 8, 16, 3  # For each op: classes, images of each, magnitudes.
MINGLED = 0.25  # So many nearest neighbours in the wrong class, and a view has lost two classes.
TONAL_VIEWS = 4  # The last so many of `_views` are blind to form and place.

_BILINEAR = Image.Resampling.BILINEAR


def harmful(images: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> tuple[str, ...]:
    """The names, among "flip" and the 14 ops, of those that turn one class into another.

    Args:
      images: uint8 NHWC, grey or RGB.
      labels: A class number for each.
      groups: Images with the same value are copies, of which only one counts.
    """
    classes = _witnesses(labels, groups)
    if len(classes) < 2:
        return ()
    side = min(images.shape[1:3])
    whole = [[_thumbnail(images[row]) for row in rows] for rows in classes]
    mirrored = _has_mirrored_pair(whole)
    if not mirrored and side > 2 * SIDE:  # A fine grain would be lost in a thumbnail.
        mirrored = _has_mirrored_pair([[_centre(images[row]) for row in rows] for rows in classes])
    ops = {*_mingling_ops(whole, warps=False), *_mingling_ops(whole, warps=True)}
    if side > SIDE:  # It acts on detail that the thumbnails have lost.
        ops.discard("sharpness")
    return ("flip", *sorted(ops)) if mirrored else tuple(sorted(ops))


def _witnesses(labels: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    """The rows of each class that has enough of them, with one row of each group."""
    order = np.random.default_rng(0).permutation(len(labels))
    rows = order[np.sort(np.unique(groups[order], return_index=True)[1])]
    classes = (rows[labels[rows] == label][:MOST] for label in np.unique(labels))
    return [rows for rows in classes if len(rows) >= FEWEST]


def _has_mirrored_pair(classes: Sequence[Sequence[Picture]]) -> bool:
    """Whether two classes lean opposite ways, and nothing else tells them apart."""
    views = [_views([[p, ImageOps.mirror(p)] for p in members]) for members in classes]
    leans = ([x[:, 0] - x[:, 1] for x in view] for view in zip(*views, strict=True))
    pairs = np.triu_indices(len(classes), 1)
    chances = np.min([_chance_of_opposites(lean)[pairs] for lean in leans], 0) * len(pairs[0])
    suspects = np.argsort(chances, kind="stable")[: min(SUSPECTS, np.sum(chances < CHANCE))]
    for a, b in np.transpose(pairs)[suspects].tolist():
        # Among few images, some view parts any two classes fairly well by luck.
        least = np.clip(0.5 - 1.5 / math.sqrt(min(len(classes[a]), len(classes[b]))), 0, MINGLED)
        if all(view.confusion() > least for view in map(_Pair, views[a], views[b])):
            return True
    return False


def _chance_of_opposites(leans: Sequence[np.ndarray]) -> np.ndarray:
    """For each two classes, the p-value that the images of each lean against the other's mean.

    A lean is what a flip changes in an image's features. Without handedness, its sign is a coin's.
    """
    sizes = np.array([[len(x)] for x in leans], np.float32)
    means = np.stack([x.mean(0) for x in leans])
    variances = np.stack([x.var(0, ddof=1) for x in leans])
    variances += 0.05 * (variances + means**2).mean() + 1e-12
    # Features on which a class hardly agrees would bury a small mark in noise.
    agreement = sizes * means**2 / variances
    directions = means / variances * agreement / (agreement + 9)
    along = (x @ directions.T for x in leans)
    t = np.sqrt(sizes) * np.stack([x.mean(0) / (x.std(0, ddof=1) + 1e-12) for x in along])
    chances = special.stdtr(sizes - 1, t)
    return np.maximum(chances, chances.T)


def _mingling_ops(classes: Sequence[Sequence[Picture]], *, warps: bool) -> Iterator[str]:
    """The warps, or else the colour ops, that cost half the classes a plain difference.

    That difference must be one of form or place for a warp, and of tone for a colour op.
    """
    random = np.random.default_rng(0)
    chosen = random.permutation(len(classes))[:TRIED_CLASSES].tolist()
    tried = [classes[i][:TRIED_IMAGES] for i in chosen]
    plain = [_views([[picture] for picture in members]) for members in tried]
    deciding = [views[:-TONAL_VIEWS] if warps else views[-TONAL_VIEWS:] for views in plain]
    apart = [
        (a, b)
        for a, b in itertools.combinations(range(len(tried)), 2)
        if any(view.plainly_apart() for view in map(_Pair, deciding[a], deciding[b]))
    ]
    involved = sorted({i for pair in apart for i in pair})
    if 2 * len(involved) < len(tried):
        return
    for name in _WARPS if warps else _COLOUR_OPS:
        views = {i: _with_op(name, tried[i], plain[i], random) for i in involved}
        lost = {
            i
            for a, b in apart
            if all(view.lost(warped=warps) for view in map(_Pair, views[a], views[b]))
            for i in (a, b)
        }
        if 2 * len(lost) >= len(tried):
            yield name


def _with_op(
    name: str, pictures: Sequence[Picture], plain: Views, random: np.random.Generator
) -> Views:
    """`plain`, with more versions of each picture: the op at magnitudes from all over its range."""
    magnitude = PRESET[name].value
    draws = DRAWS if magnitude else 1
    levels: Any = (np.arange(draws) + random.random((len(pictures), draws))) / draws
    values = (magnitude(levels, pictures[0].size[::-1]) if magnitude else levels).tolist()
    op = (_COLOUR_OPS | _WARPS)[name]
    changed = [[op(p, v) for v in row] for p, row in zip(pictures, values, strict=True)]
    return [np.concatenate(both, 1) for both in zip(plain, _views(changed), strict=True)]


class _Pair:
    """Two classes in one view, with as many images of each. No image is its own neighbour."""

    def __init__(self, a: np.ndarray, b: np.ndarray) -> None:
        self.count = count = min(len(a), len(b))
        x = np.concatenate([a[:count], b[:count]]).reshape(-1, a.shape[-1]).astype(float)
        norms = np.square(x).sum(1)
        squares = (norms[:, None] + norms - 2 * x @ x.T).round(6).clip(0)
        distances = np.sqrt(squares).reshape(2, count, a.shape[1], 2, count, a.shape[1])
        distances[:, range(count), :, :, range(count)] = np.nan  # In both classes, to be fair.
        # From each version of each image to each version of each image in a class.
        self.own, self.other = (
            np.concatenate([distances[0, :, :, i], distances[1, :, :, 1 - i]]) for i in (0, 1)
        )

    def margins(self) -> np.ndarray:
        """How many times as far the other class's unchanged images are: (images, versions)."""
        own, other = (np.nansum(x[..., 0], -1) + 1e-6 for x in (self.own, self.other))
        return other / own

    def plainly_apart(self) -> bool:
        """Nine images in ten have a margin: 1.3 with 16 a class, and far more with fewer."""
        return bool(np.quantile(self.margins(), 0.1) > 1 + 80 / self.count**2)

    def confusion(self) -> float:
        """The share of changed images whose nearest neighbour is of the other class."""
        both = np.stack([self.own, self.other])[:, :, 1:]
        own, other = np.sum(both == np.nanmin(both, (0, 3, 4), keepdims=True), (3, 4))
        return float(np.mean(other / (own + other)))  # Ties are shared.

    def lost(self, *, warped: bool) -> bool:
        """Whether the changed images are mingled, or many have gone over to the other class.

        A colour op can take an image far from both classes, so it must go over by a margin.
        """
        margin, share = (1, 0.2) if warped else (0.8, 0.15)
        return bool(self.confusion() >= MINGLED or np.mean(self.margins()[:, 1:] < margin) >= share)


def _views(versions: Sequence[Sequence[Picture]]) -> Views:
    """Of some versions of each of some RGB pictures."""
    square = [p.resize((SIDE, SIDE), _BILINEAR).tobytes() for row in versions for p in row]
    pixels = np.frombuffer(b"".join(square), np.uint8).reshape(-1, SIDE, SIDE, 3)
    red, green, blue = np.moveaxis(pixels, -1, 0).astype(np.float32, order="C")
    grey = (red + green + blue) / 3
    layout = np.stack([_shrunk(x, 8) for x in (grey, red - green, blue - grey)], 1)
    palette = np.sort(layout.reshape(len(grey), 3, -1))[..., ::9]
    strips = (x.reshape(-1, 3, 4, 16) for x in (layout, layout.mT))
    extremes = [np.concatenate([x.min(-1), x.max(-1)], 1) for x in strips]
    level, contrast = grey.mean((1, 2)), grey.std((1, 2))
    saturation = abs(layout[:, 1:]).mean((1, 2, 3))
    edges, subject = _edges(grey, 4), _subject(grey)
    forms = [
        _shrunk(grey - level[:, None, None], 16),
        np.sqrt(edges),
        edges.sum((1, 2)),
        subject,
        np.sqrt(_edges(subject, 2)),
    ]
    amounts = np.log([level + 4, contrast + 1, saturation + 1])
    views = [*map(_unit, forms), layout, *extremes, palette, *amounts]
    return [x.reshape(len(versions), len(versions[0]), -1) for x in views]


def _unit(x: np.ndarray) -> np.ndarray:
    x = x.reshape(len(x), -1)
    return x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-3)


def _shrunk(x: np.ndarray, side: int) -> np.ndarray:
    mean = np.eye(side, dtype=np.float32).repeat(SIDE // side, 1) * (side / SIDE)
    return mean @ x @ mean.T


def _edges(grey: np.ndarray, cells: int, bins: int = 12) -> np.ndarray:
    """The strength of the edges in each cell and direction: (images, cells, cells, bins)."""
    count, side, _ = grey.shape
    down, right = np.gradient(grey, axis=(1, 2))
    strength = np.sqrt(down**2 + right**2)
    direction = np.arctan2(down, right) * (bins / 2 / math.pi) + bins
    cell = np.arange(side) * cells // side
    place = (np.arange(count)[:, None, None] * cells + cell[:, None]) * cells + cell
    slots = (place * bins + direction.astype(np.uint8) % bins).ravel()
    to_next_bin = strength * (direction - np.floor(direction))
    here, onward = (
        np.bincount(slots, x.ravel(), count * cells**2 * bins).reshape(count, cells, cells, bins)
        for x in (strength - to_next_bin, to_next_bin)
    )
    return (here + np.roll(onward, 1, -1)).astype(np.float32)


def _subject(grey: np.ndarray) -> np.ndarray:
    """Whatever stands out from the ground, centred and scaled to fill 16×16."""
    figure = grey - np.sort(grey.reshape(len(grey), -1))[:, SIDE**2 // 2, None, None]
    mass = np.square(np.square(figure)) + 1e-6
    profiles = np.stack([mass.sum(2), mass.sum(1)]) / mass.sum((1, 2))[:, None]
    places = np.arange(SIDE, dtype=np.float32)
    centres = profiles @ places
    spread = np.sqrt((profiles @ places**2 - centres**2).mean(0).clip(4))[:, None]
    samples = centres[..., None] + spread * np.linspace(-2.5, 2.5, 16, dtype=np.float32)
    rows, columns = (1 - abs(samples[..., None] - places) / (spread[..., None] / 2)).clip(0)
    return rows @ figure @ columns.mT


def _thumbnail(image: np.ndarray) -> Picture:
    """In RGB. It keeps its proportions, and so its angles."""
    picture = Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image)
    if min(picture.size) > SIDE:
        picture = ImageOps.cover(picture, (SIDE, SIDE), Image.Resampling.BOX)
    return picture.convert("RGB")


def _centre(image: np.ndarray) -> Picture:
    top, left = ((side - SIDE) // 2 for side in image.shape[:2])
    return _thumbnail(image[top : top + SIDE, left : left + SIDE])


def _ground(picture: Picture) -> tuple[int, ...]:
    """The fill of a warp: about the median colour, since black would swamp every view."""
    pixels = np.asarray(picture).reshape(-1, 3)[::7]
    return tuple(np.sort(pixels, 0)[len(pixels) // 2].tolist())


def _warp(picture: Picture, *matrix: float) -> Picture:
    return picture.transform(
        picture.size, Image.Transform.AFFINE, matrix, _BILINEAR, fillcolor=_ground(picture)
    )


_WARPS: dict[str, Op] = {
    "rotate": lambda p, v: p.rotate(v, _BILINEAR, fillcolor=_ground(p)),
    "shear_x": lambda p, v: _warp(p, 1, v, 0, 0, 1, 0),
    "shear_y": lambda p, v: _warp(p, 1, 0, 0, v, 1, 0),
    "translate_x": lambda p, v: _warp(p, 1, 0, v, 0, 1, 0),
    "translate_y": lambda p, v: _warp(p, 1, 0, 0, 0, 1, v),
}
_COLOUR_OPS: dict[str, Op] = {
    "autocontrast": lambda p, _: ImageOps.autocontrast(p),
    "brightness": lambda p, v: ImageEnhance.Brightness(p).enhance(v),
    "color": lambda p, v: ImageEnhance.Color(p).enhance(v),
    "contrast": lambda p, v: ImageEnhance.Contrast(p).enhance(v),
    "equalize": lambda p, _: ImageOps.equalize(p),
    "posterize": lambda p, v: ImageOps.posterize(p, int(v)),
    "sharpness": lambda p, v: ImageEnhance.Sharpness(p).enhance(v),
    "solarize": lambda p, v: ImageOps.solarize(p, int(v)),
}
