"""Picks the unlabelled images whose labels would teach a model most."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from tqdm import tqdm

from randms.train_lib import data, outputs
from randms.train_lib.config import load_config
from randms.train_lib.data import decoding, duplicates
from randms.train_lib.errors import UsageError
from randms.train_lib.features import selection
from randms.train_lib.fitting.frozen import frozen_model
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.inference.model import load_model
from randms.train_lib.labelling.pile import Pile, rows, shuffled
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import softmax

MOST_CANDIDATES = 5000  # Past this, the choice is from a random sample.
TILE, ACROSS, MOST_DRAWN = 192, 6, 120  # Of a contact sheet.


class Suggestion(NamedTuple):
    path: Path
    predicted: str  # Empty if there is no model yet.
    probability: float | None


def suggest(
    workdir: str | Path | None, paths: Iterable[str | Path], count: int
) -> list[Suggestion]:
    """The `count` pictures to label next, the most useful first, out of files and folders.

    None is a copy of a labelled image or of another suggestion. With no `workdir`, they are the
    first that the labelling page would ask for.
    """
    if not 1 <= count <= MOST_CANDIDATES // 2:
        raise UsageError(f"The count must be from 1 to {MOST_CANDIDATES // 2}, not {count}.")
    files = data.pictures_in([paths] if isinstance(paths, str | Path) else paths)
    files = sorted(files, key=lambda file: shuffled(file.absolute()))
    if workdir is None:
        return [Suggestion(path, "", None) for path in _first(files, count)]

    run, model = Run(Path(workdir)), load_model(workdir)
    pool = data.load_files(files[:MOST_CANDIDATES], run.manifest.preprocessing)
    _, dataset = run.labelled_now()
    is_new = ~duplicates.shared(pool, dataset.labelled(), near=False)
    is_first = np.isin(np.arange(len(pool)), np.unique(pool.copies, return_index=True)[1])
    _check_enough(len(pool := pool.take(is_new & is_first)), count)
    seen, known = model.embed(pool), model.backbone.embed(dataset.train.evenly(MOST_CANDIDATES))
    layout = model.classifier.layout
    blocks = layout.blocks if layout.head else seen.features.shape[1:]
    kernel = selection.even_kernel(seen.features, blocks)
    sketches = (selection.sketch(kernel, each.features) for each in (seen, known))
    p = softmax(seen.logits)
    return [
        Suggestion(Path(pool.names[i]), model.class_names[p[i].argmax()], float(p[i].max()))
        for i in selection.select(next(sketches), next(sketches), seen.logits, count)
    ]


def contact_sheet(suggestions: Sequence[Suggestion]) -> bytes:
    """A PNG of the first ones, each with the number of its row."""
    shown = suggestions[:MOST_DRAWN]
    size = TILE * min(len(shown), ACROSS), TILE * -(-len(shown) // ACROSS)
    draw = ImageDraw.Draw(sheet := Image.new("RGB", size, "white"))
    for number, each in enumerate(shown):
        x, y = TILE * (number % ACROSS) + 3, TILE * (number // ACROSS) + 3
        sheet.paste(
            ImageOps.pad(data.for_display(each.path, TILE), (TILE - 6,) * 2, color="white"), (x, y)
        )
        draw.text(
            (x + 4, y + 2), str(number + 1), font_size=18, stroke_width=2, stroke_fill="black"
        )
    return outputs.marked_png(sheet)


def _first(files: Sequence[Path], count: int) -> list[Path]:
    given = {file.absolute(): file for file in files[:MOST_CANDIDATES]}
    with contextlib.closing(Pile(frozen_model(ask(load_config("finetune:quick"))))) as pile:
        pile.update(given)
        with tqdm(total=len(given), desc="Embedding", leave=False, disable=None) as bar:
            while pile.waiting:
                pile.embed_some()
                bar.update(len(given) - len(pile.waiting) - bar.n)
        decoding.refuse([f"{p.path}: {p.problem}" for p in pile.photos if p.problem])
        _check_enough(len(pool := pile.distinct()), count)
        reserved = pile.at_random(pile.photos)
        if len(others := [photo for photo in pool if photo not in reserved]) >= count:
            pool = others
        chosen = selection.select(pile.sketches[rows(pool)], pile.sketches[:0], None, count)
        return [given[pool[i].path] for i in chosen]


def _check_enough(found: int, count: int) -> None:
    if found < count:
        raise UsageError(
            f"Only {found} of those images are neither labelled nor copies, and the count is "
            f"{count}."
        )
