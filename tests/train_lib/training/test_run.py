"""Whole runs, in this process."""

import json
import shutil
import struct
from pathlib import Path
from unittest.mock import Mock

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from randms.train_lib import data, outputs
from randms.train_lib.errors import RandmsError, UsageError
from randms.train_lib.fitting.in_folder import train
from randms.train_lib.fitting.resolving import ask, resolve
from randms.train_lib.inference.model import Model, load_model
from randms.train_lib.runs import checkpoints, metrics_log
from randms.train_lib.runs.folder import Run
from randms.train_lib.training import loop
from randms.train_lib.training.loop import Diverged
from randms.train_lib.training.programs import Programs
from randms.train_lib.training.run import train_and_evaluate
from tests import tiny

pytestmark = pytest.mark.slow

WEMIX = {"objective__name": "wemix", "objective__drop": 0.75}  # The drop is at step 9.


@pytest.fixture(scope="module")
def reference(source, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("reference")
    train_and_evaluate(tiny.config(source, **WEMIX), workdir)
    return workdir


@pytest.fixture
def unfinished(reference, tmp_path):
    """The reference run as if killed before its result. It has checkpoints 8 and 12."""
    workdir = shutil.copytree(reference, tmp_path / "run")
    (workdir / "result.json").unlink()
    return workdir


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_the_run_folder(reference):
    result, _ = tiny.outcome(reference)
    assert (result["accuracy"], result["num_train"], result["num_eval"]) == (1.0, 30, 13)
    assert result["flops"] == (9 * 16 + 3 * 8) * 6 * 192 * 3
    stored = json.loads((reference / "config.json").read_text())
    assert (stored["augment"]["alpha"], stored["devices"]["count"]) == (1.0, 4)
    assert stored["versions"]["jax"] == jax.__version__
    assert [line["step"] for line in metrics_log.read(reference)] == [3, 6, 9, 12]


def test_tensorboard_has_the_same_numbers_once_after_a_resume(source, unfinished):
    shutil.rmtree(unfinished / "checkpoints" / "12")
    train_and_evaluate(tiny.config(source, **WEMIX), unfinished)
    (events,) = (unfinished / "tensorboard").iterdir()
    stream, found = events.read_bytes(), []
    while stream:  # A TFRecord is a length, its checksum, the data and their checksum.
        (size,) = struct.unpack("<Q", stream[:8])
        event, stream = Event.FromString(stream[12 : 12 + size]), stream[16 + size :]
        found.append({"step": event.step, **{v.tag: v.simple_value for v in event.summary.value}})
    assert found[1:] == [pytest.approx(line) for line in metrics_log.read(unfinished)]


def test_a_resume_mends_the_log_and_compiles_no_step_again(source, reference, unfinished, caplog):
    train_and_evaluate(tiny.config(source, seed=1, **WEMIX), unfinished.parent / "other seed")
    shutil.rmtree(unfinished / "checkpoints" / "12")
    with (unfinished / "metrics.jsonl").open("a") as log:
        log.write('{"step": 13, "lo')
    with jax.log_compiles():
        train_and_evaluate(tiny.config(source, **WEMIX), unfinished)
    assert tiny.outcome(unfinished) == tiny.outcome(reference)
    assert "Compiling jit(_fun)" not in caplog.text


def test_each_phase_and_the_scorer_compile_once(source, tmp_path, caplog):
    with jax.log_compiles():
        train(ask(tiny.config(source, objective__name="augdrop")), tmp_path, programs=Programs())
    assert caplog.text.count("Compiling jit(_fun)") == 4  # With the embedding, for `familiar`.


def test_streaming_trains_to_the_same_weights(source, reference, tmp_path):
    train_and_evaluate(tiny.config(source, train__resident_mb=0, **WEMIX), tmp_path)
    assert tiny.outcome(tmp_path) == tiny.outcome(reference)


@pytest.mark.parametrize("resident_mb", [0, 100])
def test_several_steps_in_one_call_train_alike(source, reference, tmp_path, resident_mb):
    more = {"train__steps_per_call": 2, "train__resident_mb": resident_mb, **WEMIX}
    result = train_and_evaluate(tiny.config(source, **more), tmp_path)
    assert result["flops"] == tiny.outcome(reference)[0]["flops"]
    expected = [pytest.approx(line, rel=1e-4) for line in metrics_log.read(reference)]
    assert metrics_log.read(tmp_path) == expected


@pytest.mark.parametrize("damage", ["truncate", "flip a bit", "lose the record", "swap the record"])
def test_a_damaged_checkpoint_is_set_aside(source, reference, unfinished, damage, caplog):
    newest = unfinished / "checkpoints" / "12"
    largest = max((p for p in newest.rglob("d/*") if p.is_file()), key=lambda p: p.stat().st_size)
    content = bytearray(largest.read_bytes())
    if damage == "truncate":
        largest.write_bytes(content[:100])
    elif damage == "flip a bit":
        content[len(content) // 2] ^= 1
        largest.write_bytes(content)
    elif damage == "lose the record":
        (newest / "record.json").unlink()
    else:
        shutil.copy(newest.with_name("8") / "record.json", newest)
    train_and_evaluate(tiny.config(source, **WEMIX), unfinished)
    assert "12 is damaged" in caplog.text
    assert len(list(newest.parent.glob("12.damaged.*"))) == 1
    assert tiny.outcome(unfinished) == tiny.outcome(reference)


def test_a_diverging_run_stops_and_keeps_only_finite_checkpoints(source, tmp_path):
    more = {"train__learning_rate": 1e9, "train__checkpoint_every": 1, "train__eval_every": 12}
    with pytest.raises(Diverged, match=r"at step \d+\..*lower train.learning_rate"):
        train_and_evaluate(tiny.config(source, **more), tmp_path)
    store = checkpoints.Checkpoints(tmp_path / "checkpoints")
    assert all(np.isfinite(x).all() for x in store.latest().arrays.values())
    assert not (tmp_path / "result.json").exists()


def test_a_finished_run_returns_its_result_and_free_settings_may_differ(
    source, reference, tmp_path
):
    moved, before = shutil.copy(source, tmp_path), snapshot(reference)
    result = train_and_evaluate(tiny.config(moved, train__log_every=1, **WEMIX), reference)
    assert result == json.loads((reference / "result.json").read_text())
    assert snapshot(reference) == before


def test_other_settings_or_data_are_refused_with_the_difference(source, unfinished, tmp_path):
    before = snapshot(unfinished)
    with pytest.raises(UsageError, match=r"augment.alpha was 1.0, and is now 0.2"):
        train_and_evaluate(tiny.config(source, augment__alpha=0.2, **WEMIX), unfinished)
    other = tiny.write_data(tmp_path / "other.npz", seed=1)
    with pytest.raises(UsageError, match=r"dataset.splits.train was 30 images, sha256"):
        train_and_evaluate(tiny.config(other, **WEMIX), unfinished)
    assert snapshot(unfinished) == before


@pytest.mark.parametrize("name", ["thesis.tex", "config.json", "metrics.jsonl"])
def test_a_folder_of_other_files_is_left_alone(source, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(UsageError, match=f"holds other files .{name}"):
        train_and_evaluate(tiny.config(source), tmp_path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [(name, "{}")]


@pytest.mark.parametrize("file", ["config.json", "checkpoints/12/record.json"])
def test_a_later_format_is_refused_and_not_taken_for_damage(source, unfinished, file):
    outputs.write_json(
        unfinished / file, outputs.read_json(unfinished / file) | {"format_version": 99}
    )
    with pytest.raises(UsageError, match="format version 99"):
        train_and_evaluate(tiny.config(source, **WEMIX), unfinished)
    assert (unfinished / "checkpoints" / "12").is_dir()


def test_an_unfinished_run_has_no_model(unfinished):
    with pytest.raises(RandmsError, match="is unfinished"):
        load_model(unfinished)


@pytest.mark.parametrize("devices", [1, 2, 4])
def test_every_image_is_scored_once(source, reference, devices, monkeypatch):
    for count in ("device_count", "local_device_count"):
        monkeypatch.setattr(jax, count, lambda: devices)
    trained, test = load_model(reference), data.load(str(source)).test
    labels = [*test.labels[:-1], 2]  # The last one is now wrong.
    logits = trained.classifier.logits_in_batches(trained.backbone.weights, test.images, 13, 8)
    assert (logits.argmax(1) == labels).mean() == 12 / 13


def test_the_averaged_model_of_a_short_run_scores_as_the_live_one(tmp_path):
    config = {
        "model": {"width": 4},
        "augment": {"name": "basic"},
        "train": {"steps": 200, "eval_every": 200, "checkpoint_every": 200},
    }
    averaged = train_and_evaluate(config, tmp_path)["accuracy"]
    test = data.load("fashion_mini").test
    arrays = checkpoints.Checkpoints(tmp_path / "checkpoints").latest().arrays
    live = {k.removeprefix("weights."): x for k, x in arrays.items() if k.startswith("weights.")}
    accuracy = np.mean(
        Model.of(Run(tmp_path).manifest, live, 1).logits(test).argmax(1) == test.labels
    )
    assert accuracy > 0.55
    assert abs(averaged - accuracy) < 0.03


def test_a_callback_gets_each_logged_line(source, reference, tmp_path):
    lines = []
    train_and_evaluate(tiny.config(source, **WEMIX), tmp_path, callback=lines.append)
    assert lines == metrics_log.read(reference)


def test_a_run_that_never_took_a_step_does_not_bind_its_folder(source, reference, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(loop.Stepper, "advance", Mock(side_effect=MemoryError))
        train_and_evaluate(tiny.config(source, seed=1, **WEMIX), tmp_path)
    train_and_evaluate(tiny.config(source, **WEMIX), tmp_path)
    assert tiny.outcome(tmp_path) == tiny.outcome(reference)


def test_a_file_system_that_cannot_rename_folders_is_refused_at_once(source, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "rename", Mock(side_effect=OSError(24, "Too many open files")))
    with pytest.raises(UsageError, match=r"cannot rename a folder.*gcsfuse"):
        train_and_evaluate(tiny.config(source), tmp_path)
    assert not snapshot(tmp_path)


def test_scored_images_that_were_trained_on_do_not_count(source, tmp_path):
    with np.load(source) as arrays:
        x, y = arrays["x_train"], arrays["y_train"]
    wrong = (y[20:23] + 1) % 3
    test = {
        "x_test": np.concatenate([x[:5], x[20:], x[29:]]),
        "y_test": [*y[:5], *wrong, *y[23:], y[29]],
    }
    np.savez(tmp_path / "leaky.npz", x_train=x[:20], y_train=y[:20], **test)
    result = train_and_evaluate(tiny.config(tmp_path / "leaky.npz"), tmp_path / "run")
    assert (result["num_eval"], result["num_left_out"], result["num_groups"]) == (16, 5, 10)
    assert result["accuracy"] == pytest.approx(8 / 11)


@pytest.mark.parametrize(("every", "length"), [(3, 3), (40, 14), (75, 15), (1000, 16)])
def test_an_accelerators_calls_need_little_padding(monkeypatch, every, length):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    settings, _ = resolve(ask({"train": {"steps": 100_000, "log_every": every}}))
    assert loop.steps_a_call(settings.train) == length


def test_a_batch_that_the_devices_do_not_divide_trains_on_those_that_do(source, tmp_path, caplog):
    flags = tiny.flags(source, train__batch_size=6)
    tiny.finish(tiny.launch("train", *flags, f"--workdir={tmp_path / 'one'}"))
    train_and_evaluate(tiny.config(source, train__batch_size=6), tmp_path / "four")
    assert "does not divide among all 4 devices" in caplog.text
    for path, array in Run(tmp_path / "one").weights().items():
        np.testing.assert_allclose(Run(tmp_path / "four").weights()[path], array, atol=1e-5)
