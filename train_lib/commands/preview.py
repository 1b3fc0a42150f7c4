"""`randms preview`."""

import argparse
import os

from randms.train_lib.commands.arguments import request_from
from randms.train_lib.commands.usage import MOST_PREVIEWED
from randms.train_lib.errors import UsageError, unknown
from randms.train_lib.fitting import resolving
from randms.train_lib.fitting.preview import preview
from randms.train_lib.reports.grid import is_grid, label_text, save_grid

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".svg", ".pdf")


def run(arguments: argparse.Namespace) -> None:
    out, count = arguments.out, arguments.count
    if out.suffix.lower() not in SUFFIXES:
        raise unknown("--out suffix", out.suffix, SUFFIXES)
    if not 1 <= count <= MOST_PREVIEWED:
        raise UsageError(f"--count must be from 1 to {MOST_PREVIEWED}, not {count}.")
    if os.path.lexists(out) and not is_grid(out):
        raise UsageError(f"{out} exists, and is not a preview. Choose another --out.")
    settings, dataset = resolving.resolve(request := request_from(arguments))
    resolving.announce(resolving.manifest_of(request, settings, dataset))
    images, targets, drawn = preview(settings, dataset, arguments.step)
    titles = [f"#{i} {label_text(y, dataset.class_names)}" for i, y in enumerate(targets[:count])]
    out.parent.mkdir(parents=True, exist_ok=True)
    save_grid(out, images[:count], titles, drawn[:count])
    print(f"Drew {len(titles)} of the {len(images)} images of step {arguments.step} in {out}.")
