"""The labelling page: what its choices gain, how many actions a whole set takes, and its speed.

    python -m benchmarks.labelling SETS            # As in `suite.py`.
    python -m benchmarks.labelling SETS --speed=10000

A simulated user drives the page's own session. `--speed` makes so many photos from the sets', and
times the command's server, and its page in Chromium.
"""

import argparse
import contextlib
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import requests
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks import records, suite
from benchmarks.few_photos import MAIN
from randms.train_lib import ask, data
from randms.train_lib.config import load_config
from randms.train_lib.fitting.frozen import frozen_model
from randms.train_lib.labelling.labels_file import LabelsFile
from randms.train_lib.labelling.pile import Pile
from randms.train_lib.labelling.session import Session

SEEDS, RANDOM_DRAWS = 3, 5
SCREEN, PREDICTIONS = 12, 32  # As on the page.
# From a key until a frame has been drawn whose current photo is another, and is loaded.
STOPWATCH = """() => {
  window.times = [];
  const current = () => document.querySelector(".tile.current img");
  addEventListener("keydown", async (event) => {
    const before = current();
    do await new Promise(requestAnimationFrame);
    while (current() === before || !current().naturalWidth);
    setTimeout(() => times.push(performance.now() - event.timeStamp));
  }, { capture: true });
}"""


def label_until(session: Session, truth: dict[Path, str], shown: list, count: int) -> None:
    """One at a time, round the screen, until the model has so many labels."""
    while shown and sum(e.split == "train" for e in session.labels.entries.values()) < count:
        photo = shown.pop(0)
        session.label([photo], truth[photo.path])
        shown += session.to_label(1, shown)


def finish(session: Session, truth: dict[Path, str]) -> int:
    """The actions that label the rest: a key for a label or a screen, and a click for a mistake."""
    actions = 0
    while counts := {name: n for name, n in session.confirmable().items() if n}:
        shown = session.to_confirm(name := max(counts, key=counts.__getitem__), PREDICTIONS)
        wrong = [photo for photo in shown if truth[photo.path] != name]
        for right, photos in itertools.groupby(
            sorted(wrong, key=lambda p: truth[p.path]), lambda p: truth[p.path]
        ):
            session.label([*photos], right)
            actions += 1
        session.confirm(name, [photo for photo in shown if photo not in wrong], [])
        actions += len(wrong) + 1
    for photo in session.to_label(200):
        session.label([photo], truth[photo.path])
        actions += 1
    assert all(truth[path] == entry.label for path, entry in session.labels.entries.items())
    return actions


def simulate(folder: Path, seed: int, model, scratch: Path) -> dict[str, float]:
    """Each seed's pile is four fifths of the set's images that are not for testing."""
    random, (_, photos) = np.random.RandomState(seed), suite.draw(folder, 0, 1 + seed)
    truth, test = dict(photos[: len(photos) * 4 // 5]), suite.labelled(folder, "test")
    names, answers = np.unique([photo.label for photo in test], return_inverse=True)
    features = model.backbone.embed(
        data.load_files([p.path for p in test], model.preprocessing)
    ).features

    def accuracy(head) -> float:
        return 100 * np.mean(head(features).argmax(1) == answers) if head else 100 / len(names)

    with (
        contextlib.closing(Pile(model)) as pile,
        contextlib.closing(LabelsFile(scratch / "labels.csv")) as labels,
    ):
        session, found = Session(pile, labels, names.tolist()), {}
        session.find([*truth])
        while pile.waiting:
            pile.embed_some()
        shown = session.to_label(SCREEN)
        for each in (2, 5):
            label_until(session, truth, shown, count := each * len(names))
            draws = (random.choice(pile.photos, count, False) for _ in range(RANDOM_DRAWS))
            labelled = (tuple((p.row, truth[p.path]) for p in draw) for draw in draws)
            by_chance = [accuracy(session.learner.head(x, tuple(names.tolist()))) for x in labelled]
            found[f"gain_at_{each}"] = round(accuracy(session.head()) - np.mean(by_chance), 2)
            if each == 2:
                start = dict(labels.entries)
        labels.change(dict.fromkeys(labels.entries) | start)  # It confirms from 2 labels a class.
        actions = len(start) + finish(session, truth)
        return found | {"actions_per_cent": round(100 * actions / len(truth), 1)}


def key_times(address: str, classes: list[str], count: int = 60) -> list[float]:
    """In milliseconds, for a quick user, who presses three keys a second."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address, wait_until="networkidle")
        page.evaluate(STOPWATCH)
        for _ in range(count):
            name = page.get_attribute(".tile.current", "title").split()[0]
            page.keyboard.press(dict(zip(classes, "1234567890", strict=False)).get(name, "s"))
            page.wait_for_timeout(333)
        page.wait_for_function("(count) => times.length === count", arg=count)
        return page.evaluate("times")


def speed(sets: Path, count: int, scratch: Path) -> None:
    """Crops of the sets' photos, labelled by their set."""
    sources = [(photo.path, x.name) for x in suite.sets(sets) for photo in suite.pool(x)]
    random = np.random.RandomState(0)
    (folder := scratch / "photos").mkdir()
    for number in range(count):
        path, name = sources[random.randint(len(sources))]
        image, (x, y, size) = (
            Image.open(path).convert("RGB").resize((400, 400)),
            random.randint(80, size=3).tolist(),
        )
        image.crop((x, y, x + 240 + size, y + 240 + size)).save(folder / f"{name} {number}.jpg")
    classes = ",".join(x.name for x in suite.sets(sets))
    command = [sys.executable, MAIN, "label", folder, "--no-browser", f"--classes={classes}"]
    started = time.monotonic()
    with subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, text=True) as server:
        address, http = server.stdout.readline().strip(), requests.Session()
        http.trust_env = False

        def call(name: str, **body: object) -> tuple[dict, float]:
            begun, answer = time.monotonic(), http.post(f"{address}api/{name}", json=body).json()
            return answer, 1000 * (time.monotonic() - begun)

        try:
            while not call("state")[0]["started"]:
                time.sleep(0.5)
            shown = call("photos", view="label", count=SCREEN)[0]["photos"]
            found = {"photos": count, "first_screen_s": time.monotonic() - started}
            while call("state")[0]["waiting"]:
                time.sleep(5)
            found["all_read_s"], times = time.monotonic() - started, []
            for _ in range(520):
                photo = shown.pop(0)
                _, saved = call(
                    "act", action="label", photos=[photo["id"]], text=photo["name"].split()[0]
                )
                more, ranked = call(
                    "photos", view="label", count=1, photos=[x["id"] for x in shown]
                )
                shown += more["photos"]
                times.append((saved, ranked))
            found["saved_ms"], found["ranked_ms"] = np.median(times[-20:], 0)
            keys = key_times(address, classes.split(","))
            found["key_ms"], found["slowest_key_ms"] = np.median(keys), max(keys)
            status = Path(f"/proc/{server.pid}/status").read_text()
            found["peak_gb"] = int(status.partition("VmHWM:")[2].split()[0]) / 1e6
        finally:
            server.terminate()
    print(json.dumps({name: round(value, 2) for name, value in found.items()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--speed", type=int, metavar="PHOTOS")
    arguments = parser.parse_args()
    if arguments.speed:
        with tempfile.TemporaryDirectory() as scratch:
            return speed(arguments.sets, arguments.speed, Path(scratch))
    model = frozen_model(ask(load_config("finetune:quick")))
    for seed, folder in itertools.product(range(SEEDS), suite.sets(arguments.sets)):
        if not records.has("labelling", key := {"set": folder.name, "seed": seed}):
            with tempfile.TemporaryDirectory() as scratch:
                records.add("labelling", key | simulate(folder, seed, model, Path(scratch)))
    for measure in ("gain_at_2", "gain_at_5", "actions_per_cent"):
        records.print_table("labelling", measure, rows=())


if __name__ == "__main__":
    main()
