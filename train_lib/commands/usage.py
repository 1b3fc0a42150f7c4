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
        "The variance of one image's augmented samples (RandMSAugment's Tables 2 and 10).",
        (
            ("--draws", 10_000, "augmented samples of each image that gets a PCA"),
            ("--components", 100, "principal components whose variances are summed"),
            ("--clouds", 24, "images that get a PCA"),
            ("--anchors", 4000, "images whose total variance is estimated from a few samples"),
        ),
    ),
    "tsne": Analysis(
        "A t-SNE map of augmented samples of a few images (RandMSAugment's Figure 2).",
        (("--draws", 150, "augmented samples of each image"), ("--clouds", 5, "images to show")),
    ),
    "realism": Analysis(
        "The loss on augmented held-out images of a network trained without the method "
        "(RandMSAugment's Figures 3a and 9).",
        (("--draws", 5000, "samples of each method, and at least one of each image"),),
    ),
    "convergence": Analysis(
        "The training risk against steps (RandMSAugment's Figures 5a-b and 8c-d, and Table 3)."
    ),
    "gradcam": Analysis(
        "How much correct answers depend on low-level and high-level features, by Grad-CAM "
        "(RandMSAugment's Figures 5c-d and 8a-b)."
    ),
    "hog_svm": Analysis(
        "An SVM on HOG features, compared with the networks trained so far (RandMSAugment's "
        "Figure 3b)."
    ),
    "bias": Analysis(
        "How far a method moves labels: WeMix's δ_y, and so a guide to MixLoss's δ.",
        (("--draws", 10_000, "the approximate number of samples of each method"),),
    ),
}

COMMANDS: dict[str, Callable[[Parser], None]] = {}
"""What adds each one's arguments. The module of the same name has its `run`."""


def _command(add_arguments: Callable[[Parser], None]) -> Callable[[Parser], None]:
    COMMANDS[add_arguments.__name__.removeprefix("_")] = add_arguments
    return add_arguments


@_command
def _train(parser: Parser) -> None:
    """Train a model, or resume from a checkpoint. This is the default command."""
    _config(parser, otherwise=f"{USUAL}; with no overrides, a run in the workdir keeps its own")
    parser.add_argument(
        "--workdir", type=Path, help="the run's folder (default: in runs/, named by the settings)"
    )
    _no_images(parser)
    hosts = parser.add_argument_group("several hosts")
    hosts.add_argument(
        "--distributed", action="store_true", help="join the SLURM job or TPU pod that JAX detects"
    )
    hosts.add_argument(
        "--coordinator", metavar="ADDRESS:PORT", help="the address of host 0, on any other cluster"
    )
    hosts.add_argument("--hosts", type=int, help="how many hosts there are")
    hosts.add_argument("--host-id", type=int, help="this host's number, from 0")


@_command
def _preview(parser: Parser) -> None:
    """Draw the batch that a step trains on."""
    _config(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("preview.png"), help="the PNG (default: %(default)s)"
    )
    parser.add_argument(
        "--step", type=int, default=0, help="the training step (default: 0, the first)"
    )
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
        help="score on corrupted images: CIFAR-C's files in DIR, or with no DIR, generated ones",
    )
    _measure(parser)
    parser.add_argument("--data", help="any data source (default: what the run was scored on)")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="RUN",
        help="compare with another run, on the images that neither was trained on",
    )
    _thresholds(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


@_command
def _predict(parser: Parser) -> None:
    """Label images with a finished run's model, as CSV."""
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("--workdir", type=Path, help="a run's folder")
    model.add_argument(
        "--classes",
        type=names,
        metavar="A,B",
        help="classify zero-shot, from these class names, with no run",
    )
    _thresholds(parser)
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
    parser.add_argument(
        "folder", type=Path, help="a folder of photos, whose subfolders are read too"
    )
    parser.add_argument(
        "--classes", type=names, default=[], metavar="A,B", help="the class names to start with"
    )
    parser.add_argument(
        "--labels",
        type=Path,
        default=Path("labels.csv"),
        metavar="FILE",
        help="the CSV in which the labels are kept (default: %(default)s)",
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
    parser.add_argument(
        "--no-images", action="store_true", help="save no contact sheet in the run's folder"
    )
    parser.add_argument("--count", type=int, required=True, help="how many images you will label")
    _paths(parser)


@_command
def _export(parser: Parser) -> None:
    """Write a finished run's model for use without this package."""
    _finished_run(parser)
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    parser.add_argument(
        "--format",
        choices=("jax", "onnx"),
        default="jax",
        help="onnx writes model.onnx as well as the JAX files",
    )
    parser.add_argument(
        "--int8", action="store_true", help="quantise a transformer's model.onnx to 8 bits"
    )
    _thresholds(parser)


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
    parser.add_argument(
        "--seeds", type=int, default=3, help="runs of each method (default: %(default)s)"
    )
    _config(parser, default="compare")
    _no_images(parser)


@_command
def _sweep(parser: Parser) -> None:
    """Train every combination of some settings, or one of them."""
    _config(parser)
    parser.add_argument(
        "--workdir", type=Path, help="the sweep's folder (default: runs/CONFIG-sweep)"
    )
    _grid(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--index", type=int, help="train only this run, counted from 0")
    instead.add_argument("--jobs", type=int, default=1, help="train this many runs at once")
    instead.add_argument("--list", action="store_true", help="list the runs, and train none")
    _no_images(parser)


@_command
def _report(parser: Parser) -> None:
    """Write the HTML report and the table of a run or a sweep."""
    folder = parser.add_mutually_exclusive_group(required=True)
    folder.add_argument("folder", type=Path, nargs="?", help="a run, a sweep, or a folder of runs")
    folder.add_argument("--workdir", type=Path, help="another way to give the folder")
    parser.add_argument(
        "--baseline", metavar="NAME", help="the row to compare the others with, with 95%% intervals"
    )
    _measure(parser)
    parser.add_argument(
        "--name",
        action="append",
        default=[],
        metavar="ROW:NAME",
        help="rename a row; may be repeated",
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
    """List the methods, objectives, models and configs, with their options."""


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
    parser.add_argument(
        "--measure", choices=MEASURES, help="the measure that a sweep's table shows"
    )


def _thresholds(parser: Parser) -> None:
    promise = parser.add_mutually_exclusive_group()
    promise.add_argument(
        "--catch",
        type=class_and_share,
        metavar="CLASS:0.95",
        help="set the threshold so that this class has at least this recall",
    )
    promise.add_argument(
        "--max-error",
        type=float,
        metavar="0.05",
        help="answer 'unsure' often enough to keep the other answers' error rate under this",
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
        "paths",
        metavar="PATH",
        type=Path,
        nargs="+",
        help="an image, or a folder, whose subfolders are read too",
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
