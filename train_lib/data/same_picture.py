"""Whether two pictures differ only as saving, resizing and a change of brightness make them."""

import numpy as np
from scipy import ndimage

# Brightness, and then two colour differences, which JPEG keeps less well. Each has its blur in
# pixels and the levels by which it may always differ.
_CHANNELS = np.array([[0.3, 0.59, 0.11], [-0.17, -0.33, 0.5], [0.5, -0.42, -0.08]], np.float32)
_BLURS, _FLOORS = (1, 2, 2), (2, 6, 6)
# Beyond that, a difference may be this share of the contrast around it and so many times the noise.
_AT_AN_EDGE, _NOISES = 0.25, 4
# Over the whole picture, the same with this share, and then only this part of it.
_USUALLY_AT_AN_EDGE, _USUAL = 0.06, 0.7


def is_same(first: np.ndarray, second: np.ndarray) -> bool:
    """For two of one shape, HWC. Compression spreads its error, whereas a crack is in one place."""
    dark, bright = sorted((first, second), key=np.mean)
    pair = np.stack([_retoned(dark, bright), bright]).astype(np.float32)
    planes = np.moveaxis(pair @ _CHANNELS.T if pair.shape[-1] == 3 else pair, -1, 0)
    for plane, blur, floor in zip(planes, _BLURS, _FLOORS, strict=False):
        plane = ndimage.gaussian_filter(plane, (0, blur, blur))
        difference = np.abs(plane[0] - plane[1])
        # The lesser, so that a mark which only one of them has does not excuse itself.
        contrast = ndimage.morphological_gradient(plane, (1, 3 * blur, 3 * blur)).min(0)
        if _rms(difference / (floor + _USUALLY_AT_AN_EDGE * contrast)) > _USUAL:
            return False
        if np.any(difference > floor + _AT_AN_EDGE * contrast + _NOISES * _rms(difference)):
            return False
    return True


def _retoned(dark: np.ndarray, bright: np.ndarray) -> np.ndarray:
    """`dark` through the smooth curve, one for all channels, that brings it nearest to `bright`."""
    near_white = ndimage.maximum_filter(bright, (3, 3, 1)) >= 250  # Clipped, perhaps in part.
    levels, counted = np.linspace(0, 1, 256), np.where(near_white, 1e-3, 1).ravel()
    curves = np.column_stack([np.ones(256), np.sqrt(levels), levels, levels**2])
    counts = np.bincount(dark.ravel(), counted, 256)
    gains = np.bincount(dark.ravel(), counted * bright.ravel(), 256) - 255 * levels * counts
    weights = np.linalg.solve(curves.T * counts @ curves + 1e-2 * np.eye(4), curves.T @ gains)
    return (255 * levels + curves @ weights).clip(0, 255).astype(np.float32)[dark]


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))
