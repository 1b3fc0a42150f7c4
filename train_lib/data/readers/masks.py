"""Finds the segmentation masks that many sets keep beside their images."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from randms.train_lib.data import pictures

MASK_WORD = re.compile(
    r"(?i)(?<![a-z])(masks?|seg|segs|segmentations?|gt|ground[ _-]?truth|labels?|annotations?"
    r"|trimaps?)(?![a-z])"
)
_SAMPLED = 8

Parts = tuple[str, ...]


def find_masks(files: Mapping[Parts, Path]) -> set[Parts]:
    """The files that are named as masks, after another image, and look like masks.

    The name alone is not enough, as photos of people in masks have such names too.
    """
    named: dict[Parts, list[Parts]] = {}
    for parts in files:
        if MASK_WORD.search("/".join(parts)):
            named.setdefault(parts[:-1], []).append(parts)
    if not named:
        return set()
    suspects = {parts for members in named.values() for parts in members}
    subjects = {_subject(parts) for parts in files if parts not in suspects}
    masks = set()
    for members in named.values():
        sample = members[:: -(-len(members) // _SAMPLED)]
        paired = any(_subject(parts) in subjects for parts in members)
        if paired and all(_has_few_tones(files[parts]) for parts in sample):
            masks.update(members)
    return masks


def _subject(parts: Parts) -> str:
    """What `12.png`, `img_12.jpg`, `12_mask_1.png` and `mask_12.png` have in common."""
    stem = Path(parts[-1]).stem
    before, *after = MASK_WORD.split(stem, maxsplit=1)
    return re.sub(r"(?i)image|img|[\W_]", "", before or after[-1])


def _has_few_tones(path: Path) -> bool:
    try:
        with path.open("rb") as file, pictures.open_picture(file) as image:
            levels = np.asarray(image.resize((64, 64), Image.Resampling.NEAREST).convert("L"))
    except Exception:  # Decoding names it.
        return False
    return int(np.sort(np.bincount(levels.ravel() // 8))[-5:].sum()) >= 0.92 * levels.size
