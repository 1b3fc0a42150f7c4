"""Times each command and Python call, on a small input and on a large one. Linux only.

    python -m benchmarks.commands [SECTION ...] [--torch-python=PATH]

`short` gives CPU time as a multiple of that of `import jax`. `sizes` gives seconds and peak memory
for the quick start's network, and `pretrained` for `finetune:quick`, with no photo in the cache.
`growth` gives them for training on each of several numbers of photos.
`peer` races `predict` against timm's DINOv2-S behind a DataLoader, and needs the `peers` extra.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.data_scaling import write_photos

ROOT = Path(__file__).parents[1]
RANDMS = (sys.executable, str(ROOT / "main.py"))
TIMM = """
import os, sys, pathlib, numpy, timm, torch, PIL.Image
def read(path):
    image = PIL.Image.open(path).convert("RGB").resize((112, 112))
    return torch.from_numpy(numpy.array(image)).permute(2, 0, 1) / 255
def stack(paths):
    return torch.stack([read(path) for path in paths])
model = timm.create_model("vit_small_patch14_dinov2", img_size=112, num_classes=10).eval()
files, cores = sorted(pathlib.Path(sys.argv[1]).glob("*/*")), len(os.sched_getaffinity(0))
with torch.inference_mode():
    for batch in torch.utils.data.DataLoader(files, 32, num_workers=cores, collate_fn=stack):
        print(*model(batch).softmax(1).argmax(1).tolist(), sep="\\n")
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} of CPU), {self.megabytes:.0f} MB"


def cost(*command: object, status: int = 0) -> Cost:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=errors)
        _, ended, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ended)
        errors.seek(0)
        if process.returncode != status:
            raise RuntimeError(errors.read())
    return Cost(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)


def train(workdir: str, *flags: str) -> None:
    if not Path(workdir).exists():
        cost(*RANDMS, f"--workdir={workdir}", *flags or ["--config.train.steps=2"])


def photos(count: int) -> Path:
    if not (folder := Path(f"photos{count}")).exists():
        write_photos(folder, count)
    return folder


def forget_embeddings() -> None:
    for path in Path("cache").glob("embeddings.*"):
        path.unlink()


def short(arguments: argparse.Namespace) -> None:
    train("run")
    preview = (*RANDMS, "preview")
    commands = {
        "import jax": (sys.executable, "-c", "import jax"),
        "--help": (*RANDMS, "analyze", "--help"),
        "a misspelt field": (*RANDMS, "--config.train.stpes=1"),
        "predict, one photo": (*RANDMS, "predict", "--workdir=run", photos(100) / "class_0/0.jpg"),
        "evaluate": (*RANDMS, "evaluate", "--workdir=run"),
        "preview": preview,
        "preview, with an empty cache": ("env", "RANDMS_CACHE=empty", *preview),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(1 + arguments.turns):  # The first fills the caches.
        shutil.rmtree("empty", ignore_errors=True)
        for name, command in commands.items():
            times[name].append(cost(*command, status=2 * ("misspelt" in name)).cpu_seconds)
    medians = {name: np.median(each[1:]) for name, each in times.items()}
    for name, median in medians.items():
        print(f"{name}: {median:.2f} s, {median / medians['import jax']:.2f}×", flush=True)


def sizes(arguments: argparse.Namespace) -> None:
    train("run")
    python = (sys.executable, "-c")
    calls = {
        "predict": lambda folder: (*RANDMS, "predict", "--workdir=run", folder),
        "Predictor.each": lambda folder: (
            *python,
            "import pathlib; from randms.train_lib.inference import Predictor\n"
            f"for _ in Predictor('run').each(pathlib.Path('{folder}').glob('*/*')): pass",
        ),
        "data.load": lambda folder: (
            *python,
            f"from randms.train_lib import data; data.load('{folder}')",
        ),
        "suggest": lambda folder: (*RANDMS, "suggest", "--workdir=run", "--count=50", folder),
    }
    for name, call in calls.items():
        cost(*call(photos(100)))  # Compiles.
        for count in (1000, 10_000):
            print(f"{name}, {count} photos: {cost(*call(photos(count)))}", flush=True)
    for count in (20, 200):
        for number in range(count):  # Copies of one run, as if of ten seeds of several rates.
            run = Path(f"runs{count}", str(number))
            shutil.copytree(
                "run", run, ignore=shutil.ignore_patterns("checkpoints", "*.safetensors")
            )
            about = json.loads((run / "config.json").read_text())
            about["seed"], about["train"]["learning_rate"] = number % 10, (1 + number // 10) / 100
            (run / "config.json").write_text(json.dumps(about))
        print(f"report, {count} runs: {cost(*RANDMS, 'report', f'runs{count}')}", flush=True)
    print(f"export: {cost(*RANDMS, 'export', '--workdir=run', '--out=model', '--format=onnx')}")


def pretrained(arguments: argparse.Namespace) -> None:
    """The first round compiles, and is not shown."""
    estimator = (
        "import pathlib, sys; from randms.train_lib import ImageClassifier\n"
        "paths = sorted(pathlib.Path(sys.argv[1]).glob('*/*'))\n"
        "ImageClassifier().fit(paths, [x.parent.name for x in paths]).predict(paths)"
    )
    for count in (40, 100, 1000):
        folder, run, few = photos(count), f"--workdir=quick{count}", photos(count // 10)
        source = f"--config.data.source={folder}"
        commands = {
            "train": (*RANDMS, "train", run, "--config=finetune:quick", source),
            "ImageClassifier": (sys.executable, "-c", estimator, folder),
            "predict --sort-into": (*RANDMS, "predict", run, f"--sort-into=sorted{count}", folder),
            "suggest a fifth": (*RANDMS, "suggest", f"--count={count // 5}", folder),
            "review": (*RANDMS, "review", run),
            "export --int8": (*RANDMS, "export", run, f"--out=m{count}", "--format=onnx", "--int8"),
            "--heatmaps, a tenth": (*RANDMS, "predict", run, f"--heatmaps=maps{count}", few),
            "--classes, a tenth": (*RANDMS, "predict", "--classes=coat,shoe", few),
        }
        for name, command in commands.items():
            if name not in ("review", "export --int8"):  # These follow training.
                forget_embeddings()
            found = cost(*command)
            if count > 40:
                print(f"{name}, {count} photos: {found}", flush=True)


def growth(arguments: argparse.Namespace) -> None:
    for count in arguments.counts:  # The first compiles.
        flags = [f"--config={arguments.config}", f"--config.data.source={photos(count)}"]
        flags += ["--config.train.epochs=auto"] * arguments.tune
        forget_embeddings()
        found = cost(*RANDMS, "train", f"--workdir=grown{count}", *flags)
        steps = json.loads(Path(f"grown{count}/result.json").read_bytes())["steps"]
        print(f"{arguments.config}, {count} photos, {steps} steps: {found}", flush=True)


def peer(arguments: argparse.Namespace) -> None:
    train("tuned", "--config=finetune:quick", f"--config.data.source={photos(100)}")
    predict, folder = (*RANDMS, "predict", "--workdir=tuned"), photos(arguments.photos)
    forget_embeddings()
    cost(*predict, photos(100))
    print(f"predict, {arguments.photos} photos: {cost(*predict, folder)}", flush=True)
    print(f"timm, {arguments.photos} photos: {cost(arguments.torch_python, '-c', TIMM, folder)}")


def main() -> None:
    sections = {section.__name__: section for section in (short, sizes, pretrained, growth, peer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--photos", type=int, default=10_000, help="for `peer`")
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 1000, 10_000])
    parser.add_argument("--tune", action="store_true", help="even where `growth` would not")
    parser.add_argument("--config", default="finetune:quick", help="for `growth`")
    parser.add_argument("--torch-python", default=sys.executable)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(RANDMS_CACHE=f"{scratch}/cache", PYTHONPATH=str(ROOT))
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        for name in arguments.sections or sections:
            sections[name](arguments)


if __name__ == "__main__":
    main()
