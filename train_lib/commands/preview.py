"""`randms preview`."""

import argparse
from pathlib import Path

from randms.train_lib import data
from randms.train_lib.commands.arguments import add_config, config_from
from randms.train_lib.config import resolve
from randms.train_lib.errors import UsageError, unknown
from randms.train_lib.reports.grid import image_grid, label_text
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
    settings = resolve(config_from(arguments))
    dataset = data.load(**settings.data)
    images, targets, drawn = preview(settings, dataset, arguments.step)
    titles = [f"#{i} {label_text(y, dataset.class_names)}" for i, y in enumerate(targets[:count])]
    out.parent.mkdir(parents=True, exist_ok=True)
    image_grid(images[:count], titles, drawn[:count]).savefig(out)
    print(f"Drew {len(titles)} of the {len(images)} images of step {arguments.step} in {out}.")
