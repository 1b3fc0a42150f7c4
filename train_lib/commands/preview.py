"""`randms preview`."""

import argparse
import os
from pathlib import Path

from randms.train_lib.commands.arguments import add_config, settings_from
from randms.train_lib.errors import UsageError, unknown
from randms.train_lib.reports.grid import image_grid, is_grid, label_text, save_grid
from randms.train_lib.training import settling
from randms.train_lib.training.preview import preview

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".svg", ".pdf")
MOST = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("preview.png"), help="default: %(default)s"
    )
    parser.add_argument("--step", type=int, default=0, help="counted from 0 (the default)")
    parser.add_argument(
        "--count", type=int, default=64, help=f"images to show, up to {MOST} (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> None:
    out, count = arguments.out, arguments.count
    if out.suffix.lower() not in SUFFIXES:
        raise unknown("--out suffix", out.suffix, SUFFIXES)
    if not 1 <= count <= MOST:
        raise UsageError(f"--count must be from 1 to {MOST}, not {count}.")
    if os.path.lexists(out) and not is_grid(out):
        raise UsageError(f"{out} exists, and is not a preview. Choose another --out.")
    manifest, dataset = settling.settle(settings_from(arguments))
    settling.announce(manifest)
    images, targets, drawn = preview(manifest.settings, dataset, arguments.step)
    titles = [f"#{i} {label_text(y, dataset.class_names)}" for i, y in enumerate(targets[:count])]
    out.parent.mkdir(parents=True, exist_ok=True)
    save_grid(image_grid(images[:count], titles, drawn[:count]), out)
    print(f"Drew {len(titles)} of the {len(images)} images of step {arguments.step} in {out}.")
