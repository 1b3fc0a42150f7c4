"""Every command's arguments. This imports nothing heavy, so that `--help` answers at once."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

Parser = argparse.ArgumentParser

USUAL = "quickstart, or own_data if you set data.source"
MOST_PREVIEWED = 256
COMPARED = ("randblend", "randmsaugment", "preset_randaugment", "mixup", "cutmix", "basic")
ANALYSED = ("basic", "mixup", "cutmix", "preset_randaugment", "randmsaugment")
MEASURES = (
    *("accuracy", "balanced_accuracy", "top_5_accuracy", "calibration_error", "corruption_error"),
)


class Analysis(NamedTuple):
    summary: str
    counts: tuple[tuple[str, int, str], ...] = ()  # Each one's flag, default and meaning.


ANALYSES = {
    "diversity": Analysis(
        "The variance of a method's samples about one image (RandMSAugment's Tables 2 and 10).",
        (
            ("--draws", 10_000, "samples in a whole cloud"),
            ("--components", 100, "principal variances to sum"),
            ("--clouds", 24, "images that get a whole cloud"),
            ("--anchors", 4000, "images that get a small one"),
        ),
    ),
    "tsne": Analysis(
        "A map of the methods' samples about a few images (RandMSAugment's Figure 2).",
        (("--draws", 150, "samples in a cloud"), ("--clouds", 5, "images that get a cloud")),
    ),
    "realism": Analysis(
        "A clean network's loss on augmented held-out images (RandMSAugment's Figures 3a and 9).",
        (("--draws", 5000, "samples of a method, and at least one an image"),),
    ),
    "convergence": Analysis(
        "The training risk against steps (RandMSAugment's Figures 5a-b and 8c-d, and Table 3)."
    ),
    "gradcam": Analysis(
        "How much right answers rest on low and high features (RandMSAugment's Figures 5c-d and "
        "8a-b)."
    ),
    "hog_svm": Analysis(
        "Hand-made features and an SVM, beside the networks trained so far (RandMSAugment's "
        "Figure 3b)."
    ),
    "bias": Analysis(
        "How far a method moves labels: WeMix's δ_y, and so a guide to MixLoss's δ.",
        (("--draws", 10_000, "samples of a method, about"),),
    ),
}

COMMANDS: dict[str, Callable[[Parser], None]] = {}
"""What adds each one's arguments. The module of the same name has its `run`."""


def _command(add_arguments: Callable[[Parser], None]) -> Callable[[Parser], None]:
    COMMANDS[add_arguments.__name__.removeprefix("_")] = add_arguments
    return add_arguments


@_command
def _train(parser: Parser) -> None:
    """Train, or go on from a checkpoint. The default command."""
    _config(parser, otherwise=f"{USUAL}; with no override either, that of the run in the workdir")
    parser.add_argument(
        "--workdir", type=Path, help="the run's folder (default: in runs/, named by the settings)"
    )
    _no_images(parser)
    hosts = parser.add_argument_group("several hosts")
    hosts.add_argument(
        "--distributed", action="store_true", help="join the SLURM job or TPU pod that JAX detects"
    )
    hosts.add_argument("--coordinator", metavar="ADDRESS:PORT", help="host 0, on other clusters")
    hosts.add_argument("--hosts", type=int, help="how many hosts there are")
    hosts.add_argument("--host-id", type=int, help="which one this is, from 0")


@_command
def _preview(parser: Parser) -> None:
    """Draw the batch that a step trains on."""
    _config(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("preview.png"), help="default: %(default)s"
    )
    parser.add_argument("--step", type=int, default=0, help="counted from 0 (the default)")
    parser.add_argument(
        "--count",
        type=int,
        default=64,
        help=f"images to show, up to {MOST_PREVIEWED} (default: %(default)s)",
    )


@_command
def _evaluate(parser: Parser) -> None:
    """Score a finished run, or each run of a sweep."""
    _finished_run(parser)
    parser.add_argument(
        "--corrupted",
        nargs="?",
        const="",
        metavar="DIR",
        help="score under the common corruptions: CIFAR-C's files in DIR, or else our own",
    )
    _measure(parser)
    parser.add_argument("--data", help="any data source (default: what the run was scored on)")
    parser.add_argument(
        "--against", type=Path, metavar="RUN", help="compare with it, on images new to both"
    )
    _promise(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


@_command
def _predict(parser: Parser) -> None:
    """Label images with a finished run's model, as CSV."""
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("--workdir", type=Path, help="a run's folder")
    model.add_argument(
        "--classes", type=names, metavar="A,B", help="with no run, label by these names alone"
    )
    _promise(parser)
    parser.add_argument(
        "--sort-into", type=Path, metavar="DIR", help="copy each image into its class's folder"
    )
    parser.add_argument("--heatmaps", type=Path, metavar="DIR", help="draw where the model looked")
    parser.add_argument(
        "--top", type=int, default=1, metavar="K", help="add columns for the next likeliest classes"
    )
    parser.add_argument("--details", action="store_true", help="add the margin over the next class")
    _paths(parser)


@_command
def _label(parser: Parser) -> None:
    """Label a folder of photos in the browser, with a model that learns as you go."""
    parser.add_argument("folder", type=Path, help="photos, at any depth")
    parser.add_argument("--classes", type=names, default=[], metavar="A,B", help="to begin with")
    parser.add_argument(
        "--labels",
        type=Path,
        default=Path("labels.csv"),
        metavar="FILE",
        help="default: %(default)s",
    )
    parser.add_argument("--port", type=int, default=0, help="default: any that is free")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    _config(parser, default="finetune:quick")


@_command
def _review(parser: Parser) -> None:
    """Rank a run's labelled images by how wrong their labels look, as CSV."""
    _finished_run(parser)
    _no_images(parser)


@_command
def _suggest(parser: Parser) -> None:
    """Pick the images to label next, as CSV."""
    parser.add_argument("--workdir", type=Path, help="a finished run's folder, if there is one yet")
    parser.add_argument("--no-images", action="store_true", help="draw no contact sheet in it")
    parser.add_argument("--count", type=int, required=True, help="how many images you will label")
    _paths(parser)


@_command
def _export(parser: Parser) -> None:
    """Write a finished run's model for use without this package."""
    _finished_run(parser)
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    parser.add_argument(
        "--format", choices=("jax", "onnx"), default="jax", help="onnx adds model.onnx"
    )
    parser.add_argument(
        "--int8", action="store_true", help="make a transformer's model.onnx smaller and faster"
    )
    _promise(parser)


@_command
def _compare(parser: Parser) -> None:
    """Find which augmentation suits your images."""
    parser.add_argument(
        "--data", help="a folder, a .csv, an .npz or a name (default: the config's)"
    )
    parser.add_argument("--workdir", type=Path, help="default: runs/compare-DATA")
    parser.add_argument(
        "--methods", metavar="A,B", help=f"default: {','.join(COMPARED)}, and the config's own"
    )
    parser.add_argument("--seeds", type=int, default=3, help="runs a method (default: %(default)s)")
    _config(parser, default="compare")
    _no_images(parser)


@_command
def _sweep(parser: Parser) -> None:
    """Run a config's grid, or one point of it."""
    _config(parser)
    parser.add_argument(
        "--workdir", type=Path, help="the sweep's folder (default: runs/CONFIG-sweep)"
    )
    _grid(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--index", type=int, help="run only this point, counted from 0")
    instead.add_argument("--jobs", type=int, default=1, help="run so many points at once")
    instead.add_argument("--list", action="store_true", help="list the points, and run none")
    _no_images(parser)


@_command
def _report(parser: Parser) -> None:
    """Write the page and the table of a run or a sweep."""
    folder = parser.add_mutually_exclusive_group(required=True)
    folder.add_argument("folder", type=Path, nargs="?", help="a run, a sweep, or a folder of runs")
    folder.add_argument("--workdir", type=Path, help="the same")
    parser.add_argument(
        "--baseline", metavar="NAME", help="the row that gains are over, with intervals"
    )
    _measure(parser)
    parser.add_argument(
        "--name", action="append", default=[], metavar="ROW:NAME", help="what to call a row"
    )
    _no_images(parser)


@_command
def _analyze(parser: Parser) -> None:
    """Run one of the papers' analyses."""
    names = parser.add_subparsers(dest="name", metavar="NAME", required=True)
    for name, (summary, counts) in ANALYSES.items():
        own = names.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        _config(own, otherwise=f"that of the run in the workdir, or else {USUAL}")
        own.add_argument(
            "--workdir", type=Path, default=Path("runs/analyses"), help="default: %(default)s"
        )
        own.add_argument(
            "--methods", metavar="A,B", help=f"default: the config's sweep, or {','.join(ANALYSED)}"
        )
        _grid(own)
        for flag, default, meaning in counts:
            own.add_argument(
                flag, type=count, default=default, help=f"{meaning} (default: {default})"
            )


@_command
def _list(parser: Parser) -> None:
    """Name the methods, objectives, models and configs, with their options."""


def count(text: str) -> int:
    """argparse names this function when the text is no number."""
    if not 2 <= int(text) <= 10**6:
        raise argparse.ArgumentTypeError(f"must be from 2 to 1000000, not {text}")
    return int(text)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def class_and_share(text: str) -> tuple[str, float]:
    name, _, share = text.rpartition(":")
    return name, float(share)


def _measure(parser: Parser) -> None:
    parser.add_argument("--measure", choices=MEASURES, help="what a sweep's table shows")


def _promise(parser: Parser) -> None:
    promise = parser.add_mutually_exclusive_group()
    promise.add_argument(
        "--catch",
        type=class_and_share,
        metavar="CLASS:0.95",
        help="set the threshold that finds this share of a class",
    )
    promise.add_argument(
        "--max-error",
        type=float,
        metavar="0.05",
        help="answer 'unsure' as often as it takes to be wrong on no more than this of the rest",
    )


def _config(parser: Parser, default: str | None = None, *, otherwise: str = USUAL) -> None:
    """With no `default`, the command chooses a config, and `otherwise` tells the user how."""
    parser.add_argument(
        "--config",
        default=default,
        help=f"a shipped config or a .py file (default: {default or otherwise}); "
        "--config.a.b=value overrides a field",
    )


def _finished_run(parser: Parser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run's folder")


def _paths(parser: Parser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="an image, or a folder at any depth"
    )


def _grid(parser: Parser) -> None:
    parser.add_argument(
        "--grid",
        action="append",
        default=[],
        metavar="FIELD=A,B",
        help="values to try, as in seed=0,1,2; may be repeated",
    )


def _no_images(parser: Parser) -> None:
    parser.add_argument(
        "--no-images", action="store_true", help="keep the data's images out of the report"
    )
