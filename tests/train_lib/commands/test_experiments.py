"""`sweep`, `compare`, `report` and `analyze`, on four real runs that they share."""

import contextlib
import io
import json
import os
import shlex
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.metrics import confusion_matrix

from randms.train_lib import data
from randms.train_lib.commands import cli, compare
from randms.train_lib.config import load_config, override, parse_overrides
from randms.train_lib.fitting.resolving import ask, resolve
from randms.train_lib.inference.model import load_model
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.plan import read_plan
from randms.train_lib.sweeps import running
from randms.train_lib.training.signals import Interrupted

pytestmark = pytest.mark.slow

NAMES = ["<img src=x onerror=alert(1)>", "$\\frac$ & 猫", "=cmd|'c'"]
CONFIG = """
def get_config():
    return {{
        "data": {{"source": {source!r}, "per_class": 5}},
        "model": {{"width": 4}},
        "augment": {{"name": "mixup"}},
        "train": {{"steps": 20, "batch_size": 8, "eval_every": 10, "checkpoint_every": 20}},
    }}

def get_sweep():
    for name in ("basic", "mixup"):
        for seed in (0, 1):
            yield {{"augment.name": name, "data.score_on": "validation", "seed": seed}}
"""


def randms(*arguments):
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        status = cli.main([*map(str, arguments)])
    return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())


def read(path):
    return json.loads(path.read_bytes())


def write_study(folder):
    """Three similar classes of Fashion-MNIST, at 7×7."""
    train = data.load("fashion_mini", per_class=15).train
    rows = np.flatnonzero(np.isin(train.labels, [2, 4, 6]))
    x, y = train.images(rows)[:, 2::4, 2::4], train.labels[rows] // 2 - 1
    source = folder / "my $data's.npz"
    np.savez(source, x_train=x, y_train=y, x_test=255 - x[:9], y_test=y[:9], class_names=NAMES)
    (folder / "c.py").write_text(CONFIG.format(source=str(source)))
    flags = [f"--config={folder / 'c.py'}", f"--workdir={folder / 'sweep'}"]
    return SimpleNamespace(source=source, workdir=folder / "sweep", flags=flags)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A sweep after `--index=0`, and then the rest by `compare`."""
    study = write_study(tmp_path_factory.mktemp("study"))
    study.first = randms("sweep", *study.flags, "--index=0")
    study.listed = randms("sweep", *study.flags, "--list").out
    study.compared = randms(
        "compare", *study.flags, "--methods=basic,mixup", "--seeds=2", "--no-images"
    )
    study.runs = [study.workdir / name for name in read_plan(study.workdir)]
    return study


def test_index_runs_one_point(study):
    statuses = [line.split("\t")[1] for line in study.listed.splitlines()]
    assert (study.first.status, statuses) == (0, ["complete", *["not started"] * 3])
    assert randms("sweep", *study.flags, "--index=4").status == 2


def test_a_sweep_passes_over_what_is_finished_and_goes_on_with_what_is_not(study):
    broken, before = study.runs[-1], read(study.runs[-1] / "result.json")
    (broken / "result.json").unlink()
    call = randms("sweep", *study.flags, "--no-images")
    assert call.status == 0
    assert "3 of 4 runs are complete" in call.err
    assert "Going on from step 20" in call.err
    assert read(broken / "result.json")["weights_sha256"] == before["weights_sha256"]
    scores = [100 * read(run / "result.json")["accuracy"] for run in study.runs[2:]]
    assert f"| mixup  | {np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f} (2 seeds)" in call.out


def test_a_failed_point_is_reported_and_the_others_run(study, tmp_path):
    grid = ["--grid=data.per_class=99,5", "--config.augment.name=mixup", "--config.seed=1"]
    call = randms("sweep", study.flags[0], f"--workdir={tmp_path}", *grid, "--no-images")
    assert call.status == 2
    assert "1 of the runs failed" in call.err
    assert "missing (0 of 1 seed)" in call.out
    assert "data.per_class is 99" in (tmp_path / "report.html").read_text("utf-8")
    assert (tmp_path / study.runs[-1].name / "result.json").exists()


@pytest.mark.parametrize(
    ("error", "status", "calls"), [(Interrupted(signal.SIGTERM, 3), 143, 1), (KeyError("x"), 1, 4)]
)
def test_only_a_signal_stops_a_sweep(tmp_path, monkeypatch, error, status, calls):
    def fail(request, workdir, **_):
        called.append(workdir)
        raise error

    called = []
    monkeypatch.setattr(running, "train", fail)
    assert randms("sweep", *write_study(tmp_path).flags).status == status
    assert len(called) == calls


def test_changed_data_is_refused_and_never_mixed_in(study):
    original = study.source.read_bytes()
    with np.load(study.source) as arrays:
        changed = {**arrays, "x_train": arrays["x_train"] // 2}
    np.savez(study.source, **changed)
    try:
        call = randms("sweep", *study.flags, "--grid=seed=5,0")
    finally:
        study.source.write_bytes(original)
    assert (call.status, "other settings or data" in call.err) == (2, True)
    assert not list(study.workdir.glob("*seed5"))


def test_compare_ranks_on_validation_and_prints_the_winners_command(study):
    call, found = study.compared, read(study.workdir / "compare.json")
    assert call.status == 0
    assert call.err.index("3 runs of 20 steps will take about") < call.err.index("Training")
    results = [read(run / "result.json") for run in study.runs]
    assert {(r["scored_on"], r["num_eval"]) for r in results} == {("validation", 29)}
    means = np.reshape([r["accuracy"] for r in results], (2, 2)).mean(1)
    assert [entry["accuracy"] for entry in found["ranking"]] == pytest.approx(sorted(means)[::-1])

    program, command, config, *fields = shlex.split(call.out.splitlines()[-1])
    winner = ask(override(load_config(config.partition("=")[2]), parse_overrides(fields)))
    ranked = Run(study.runs[2 * means.argmax()]).settings
    assert (program, command) == ("randms", "train")
    assert resolve(winner)[0] == ranked.model_copy(
        update={"data": {**ranked.data, "score_on": "test"}}
    )


def test_compares_command_survives_a_shell():
    changes = {"data.source": "my $(data)'s", "augment.exclude": ["rotate"], "data.image_size": 9}
    assert parse_overrides(shlex.split(compare._train_command("c", changes))[3:]) == changes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare", "needs your images"),
        ("compare --data=fashion_mini --config.data.score_on=test", "validation images only"),
        ("compare --data=fashion_mini --methods=mixup", "two --methods or more"),
        ("compare --data=fashion_mini --methods=mixup,cutmx", "Did you mean 'cutmix'"),
        ("sweep", "has no get_sweep()"),
        ("sweep --grid=seed", "FIELD=A,B"),
        ("sweep --grid=train.stpes=1,2", "Did you mean 'steps'"),
        ("analyze bias --methods=automix", "does not use the network"),
        ("analyze diversity --draws=1000000", "Lower --draws"),
    ],
)
def test_mistakes_are_refused(tmp_path, arguments, message):
    call = randms(*arguments.split(), f"--workdir={tmp_path}")
    assert (call.status, message in call.err) == (2, True)


@pytest.mark.parametrize(
    "command", ["sweep --grid=seed=0", "compare --data=fashion_mini", "analyze bias"]
)
def test_a_folder_of_other_files_is_left_alone(tmp_path, command):
    (tmp_path / "report.html").write_text("mine")
    assert randms(*command.split(), f"--workdir={tmp_path}").status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def analyze(study, name, *more):
    call = randms("analyze", name, *study.flags, *more)
    assert call.status == 0, call.err
    assert np.array(Image.open(study.workdir / f"{name}.png")).std() > 10
    return read(study.workdir / f"{name}.json")


def test_the_analyses_of_methods_alone(study):
    found = analyze(
        study, "diversity", "--draws=50", "--clouds=2", "--anchors=9", "--methods=none,mixup"
    )
    assert found["none"]["value"] == pytest.approx(0, abs=1e-6)
    assert found["mixup"]["value"] > 3 * found["mixup"]["standard_error"] > 0

    found = analyze(study, "bias", "--draws=600")
    assert found["basic"]["max"] == 0
    assert found["mixup"]["max"] == pytest.approx(0.5**0.5, abs=0.01)
    assert found["mixup"]["mean"] == pytest.approx(0.5**0.5 / 2 * 10 / 14, abs=0.03)

    found = analyze(study, "tsne", "--draws=6", "--clouds=2", "--methods=none,mixup")
    assert found["none"]["spread"] < found["mixup"]["spread"]


def test_the_analyses_of_trained_networks_reuse_the_runs(study):
    last = [json.loads((run / "metrics.jsonl").read_text().splitlines()[-1]) for run in study.runs]
    found = analyze(study, "convergence")["mixup"]["5 a class"]
    assert found["final_risk"]["mean"] == pytest.approx(np.mean([x["loss"] for x in last[2:]]))

    scores = analyze(study, "hog_svm")
    assert scores["mixup"]["5 a class"] == found["accuracy"]
    assert scores["hog_svm"]["5 a class"]["seeds"] == 1
    assert not list(study.workdir.glob("*seed2"))


def test_gradcam_of_one_run_has_the_heads_weights_at_the_top(study):
    """The last maps are 1×1 and feed the linear layer."""
    run = study.runs[0]
    assert randms("analyze", "gradcam", f"--workdir={run}").status == 0
    with np.load(run / "logits.npz") as scored:
        right = scored["labels"][scored["logits"].argmax(1) == scored["labels"]]
    head = load_model(run).backbone.weights["params"]["head"]["kernel"]
    wanted = np.sort(np.abs(head[:, right]).mean(1))[::-1][:4]
    found = read(run / "gradcam.json")["basic"]["5 a class"]
    np.testing.assert_allclose(found["highest"], wanted, rtol=1e-4)
    assert (run / "gradcam_maps.png").exists()


def test_realism_uses_a_network_trained_on_clean_images(study, tmp_path):
    alone = SimpleNamespace(workdir=tmp_path, flags=[study.flags[0], f"--workdir={tmp_path}"])
    found = analyze(alone, "realism", "--config.seed=0", "--methods=mixup", "--draws=60")
    (clean,) = tmp_path.glob("none-*")
    assert list(found) == ["none", "mixup"]
    wanted = read(clean / "result.json")["loss"]
    assert found["none"]["5 a class"]["mean"] == pytest.approx(wanted, rel=1e-4)


def test_the_page_in_a_browser(study):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    run = study.runs[-1]
    assert randms("report", run).status == 0
    with np.load(run / "logits.npz") as scored:
        counts = confusion_matrix(scored["labels"], scored["logits"].argmax(1))

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page, events = browser.new_page(offline=True, viewport={"width": 400, "height": 800}), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        pages = [Path(folder, "report.html").as_uri() for folder in (study.workdir, run)]
        for address in pages:
            page.goto(address)
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth") == 400
            if address == pages[0]:
                verdict = read(study.workdir / "compare.json")["verdict"]
                assert page.inner_text(".verdict") == verdict

        assert events == pages
        assert page.locator(".confusion tbody th").all_inner_texts() == NAMES
        assert page.locator(".confusion td").all_inner_texts() == [*map(str, counts.flat)]
        assert page.locator(".mistakes img").count() == min(counts.sum() - counts.trace(), 12)
        assert page.locator("#samples img").count() == 8


def test_gains_over_a_named_row_have_the_interval_that_compare_gives(study):
    leader, other = read(study.workdir / "compare.json")["ranking"]
    call = randms("report", study.workdir, f"--baseline={other['method']}", "--no-images")
    mean, low, high = (100 * value for value in other["behind"].values())
    row = next(line for line in call.out.splitlines() if line.startswith(f"| {leader['method']}"))
    assert f"gain {mean:+.2f} ({low:+.2f} to {high:+.2f})" in row
    assert "Did you mean 'mixup'" in randms("report", study.workdir, "--baseline=mixpu").err
