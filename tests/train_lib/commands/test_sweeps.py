"""Jobs side by side, other measures, and what a tracker gets."""

import gc
import json

import numpy as np
import pytest

import randms
from randms.train_lib import data, sweep
from randms.train_lib.commands.cli import main
from randms.train_lib.errors import UsageError
from randms.train_lib.inference import Predictor, corruptions, evaluate
from randms.train_lib.runs.plan import read_runs
from randms.train_lib.sweeps import workers
from tests import tiny

pytestmark = pytest.mark.slow


def brightness_logged() -> randms.Method:
    def predict(key, network, variables, images, labels):
        metrics = {"brightness": images.mean()}
        return randms.Prediction(network.train(images / 255).logits, labels, metrics=metrics)

    return randms.Method(predict)


@pytest.fixture(scope="module")
def swept(source, tmp_path_factory):
    """A sweep's folder, and what its callback got."""
    folder, lines = tmp_path_factory.mktemp("swept"), []
    changes = {"augment__name": f"{__name__}:brightness_logged", "augment__pad": 0}
    config = tiny.config(
        source, **changes, train__steps=15, train__log_every=15, train__eval_every=15
    )
    sweep(config, folder, [{"seed": 0}, {"seed": 1}], callback=lambda *x: lines.append(x))
    return folder, lines


def test_a_tracker_gets_each_runs_lines_with_a_methods_own_scalars(swept, source):
    folder, lines = swept
    assert lines == [(run.folder.name, *run.lines) for run in read_runs(folder)]
    expected = data.load(str(source)).train.images().mean()  # Four whole epochs.
    assert lines[0][1]["method_brightness"] == pytest.approx(expected, rel=1e-5)


def test_a_table_shows_any_measure(swept, capsys):
    folder, _ = swept
    assert main(["report", f"--workdir={folder}", "--measure=corruption_error"]) == 2
    assert main(["evaluate", f"--workdir={folder}", "--measure=calibration_error"]) == 0
    errors = [100 * evaluate(run.folder)["calibration_error"] for run in read_runs(folder)]
    assert f"{np.mean(errors):.2f} ± {np.std(errors, ddof=1):.2f}" in capsys.readouterr().out
    assert main(["evaluate", f"--workdir={folder}", "--corrupted"]) == 0
    table = capsys.readouterr().out
    assert "not the published" in table and "±" in table
    assert main(["report", str(folder), "--measure=corruption_error", "--no-images"]) == 0
    assert capsys.readouterr().out == table


def test_published_corruptions_are_read_by_severity(swept, source, tmp_path, capsys):
    run, test = read_runs(swept[0])[0].folder, data.load(str(source)).test
    np.save(tmp_path / "labels.npy", np.tile(test.labels, 5))
    versions = [np.roll(test.images(), shift, -1) for shift in (0, 0, 1, 0, 2)]
    for name in corruptions.PUBLISHED:
        np.save(tmp_path / f"{name}.npy", np.concatenate(versions))
    assert main(["evaluate", f"--workdir={run}", f"--corrupted={tmp_path}", "--json"]) == 0
    found, predictor = json.loads(capsys.readouterr().out), Predictor(run)
    expected = [np.mean(predictor.logits(x).argmax(1) == test.labels) for x in versions]
    assert found["accuracies"]["fog"] == expected and expected[0] > expected[2]
    assert found["corruption_error"] == pytest.approx(1 - np.mean(expected))
    np.save(tmp_path / "labels.npy", np.zeros(65))
    assert main(["evaluate", f"--workdir={run}", f"--corrupted={tmp_path}"]) == 2


@pytest.mark.parametrize("name", corruptions.CORRUPTIONS)
def test_each_severity_is_further_from_the_image(name, photos):
    (corrupt, levels), x = corruptions.CORRUPTIONS[name], photos[0].repeat(4, 0).repeat(4, 1) / 255
    x = (x + np.roll(x, (1, 2), (0, 1))) / 2
    gaps = [np.abs(corrupt(x, c, np.random.default_rng(0)).clip(0, 1) - x).mean() for c in levels]
    assert 0 < gaps[0] < gaps[2] < gaps[4]


def test_jobs_give_the_same_bits_and_a_kill_loses_nothing(source, tmp_path):
    def launch(name, *more):
        changes = {"model__name": "small_cnn", "model__width": 8, "train__steps": 60}
        flags = [*tiny.flags(source, **changes), "--grid=seed=0,1,2", "--no-images"]
        return tiny.launch("sweep", *flags, f"--workdir={tmp_path / name}", *more)

    tiny.finish(launch("one"))
    killed = launch("two", "--jobs=2")
    tiny.wait_until(lambda: [*tmp_path.glob("two/*/metrics.jsonl")], killed)
    killed.kill()
    tiny.finish(killed, -9)  # Its output ends only once the jobs have stopped too.
    tiny.finish(launch("two", "--jobs=2"))
    one, two = ([tiny.outcome(r.folder) for r in read_runs(tmp_path / x)] for x in ("one", "two"))
    assert one == two


def test_jobs_share_out_the_cores_and_the_gpus(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {*range(8)}, raising=False)
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    monkeypatch.setattr("jax.local_device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    seats = workers.resources(4)
    assert [seat.cores for seat in seats] == [[0, 1], [2, 3], [4, 5], [6, 7]]
    assert [seat.environment["CUDA_VISIBLE_DEVICES"] for seat in seats] == [*"5757"]
    assert seats[0].environment["XLA_PYTHON_CLIENT_MEM_FRACTION"] == "0.400"


def test_a_jobs_process_is_tuned_without_the_command():
    with workers.executor(1, None) as executor:
        assert executor.submit(gc.get_threshold).result()[0] == 200_000


def test_a_list_fixes_the_training_images(source, tmp_path):
    (listed := tmp_path / "split.txt").write_text("\ufeff4\r\nx_train[2]\r\n\r\n 9 \r\n")
    train = data.load(str(source), train_list=str(listed)).train
    assert train.names.tolist() == ["x_train[2]", "x_train[4]", "x_train[9]"]
    for text, cause in [("0\n1\n30", "Line 3"), ("0\n1", "every class")]:
        listed.write_text(text)
        with pytest.raises(UsageError, match=cause):
            data.load(str(source), train_list=str(listed))
