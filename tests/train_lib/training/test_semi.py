"""Training with unlabelled images: the step by hand, and what a run promises."""

import functools
import shutil

import jax
import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from randms import catalogue
from randms.train_lib import data, parallel
from randms.train_lib.commands.cli import main
from randms.train_lib.errors import UsageError
from randms.train_lib.inference import evaluate
from randms.train_lib.runs import checkpoints
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.feed import Feed
from randms.train_lib.training.programs import SHARED
from randms.train_lib.training.run import train_and_evaluate
from randms.train_lib.training.step import Batch, train_step
from tests import tiny

pytestmark = pytest.mark.slow

KEY = np.array([0, 0], np.uint32)
SEMI = {
    "data__per_class": 3,
    "data__unlabelled": "spare",
    "objective__name": "freematch",
    "objective__ratio": 2,
}


def rig(source, **more):
    settings, dataset = tiny.resolved(source, **SEMI | more)
    trainer = SHARED.trainer(settings, dataset)
    return trainer, dataset, Feed(dataset.train, settings, dataset.unlabelled, 2)


def program(trainer):
    step = functools.partial(train_step, recipe=trainer.recipe, phase=trainer.phase(0))
    return parallel.over_devices(step, (None, None, 0))


def steps(trainer, batches, devices=4):
    state, step = jax.device_get(trainer.init(KEY)), program(trainer)
    for batch in batches:
        images, labels = (x.reshape(devices, -1, *x.shape[2:]) for x in batch[:2])
        divided = Batch(images, labels, np.indices(labels.shape)[1])
        state, report = jax.device_get(step(state, KEY, divided))
    return state, report


@pytest.mark.parametrize("joined", [False, True])
def test_fixmatch_s_loss_and_counts_by_hand(source, joined):
    options = {"objective__threshold": 0.6, "objective__weight": 3.0, "augment__name": "none"}
    trainer, _, feed = rig(
        source, objective__name="fixmatch", objective__augment_labelled=joined, **options
    )
    params, batch = trainer.init(KEY).weights["params"]["Dense_0"], feed.read(0)

    def logits(images):
        x = images.reshape(len(images), -1) / 255
        return (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5) @ np.asarray(params["kernel"])

    images, labels = (x.reshape(24, *x.shape[2:]) for x in batch[:2])
    own = np.arange(24) % 3 == 0
    weak = softmax(logits(images[~own]), 1)
    targets, accepted = labels.copy(), own.copy()
    targets[~own], accepted[~own] = weak.argmax(1), weak.max(1) >= 0.6
    losses = -log_softmax(logits(images), 1)[np.arange(24), targets] * accepted
    expected = 3 * losses.mean() if joined else losses[own].mean() + 3 * losses[~own].mean()

    _, report = steps(trainer, [batch])
    np.testing.assert_allclose(report.loss, expected, rtol=1e-4)
    guessed = accepted & ~own
    counts = [
        16,
        guessed.sum(),
        (guessed & (labels >= 0)).sum(),
        (targets == labels)[guessed].sum(),
    ]
    assert [*report.pseudolabels] == counts and 0 < counts[3] < counts[1] < 16
    assert report.images_seen == 24 + 16 // 3


def test_the_average_of_the_weights_can_guess(source):
    trainer, _, feed = rig(source, objective__name="fixmatch", objective__averaged=True)
    state = jax.device_get(trainer.init(KEY))
    head = {"kernel": np.zeros((192, 3), np.float32), "bias": np.float32([0, 9, 0])}
    state = state._replace(
        average=state.average | {"params": state.average["params"] | {"Dense_0": head}}
    )
    _, report = program(trainer)(state, KEY, batch := feed.read(0))
    assert (report.pseudolabels.accepted, report.pseudolabels.right) == (
        16,
        np.sum(batch.labels.reshape(8, 3)[:, 1:] == 1),
    )


@pytest.mark.parametrize("joined", [False, True])
def test_neither_the_devices_nor_the_hidden_labels_change_training(source, joined):
    trainer, _, feed = rig(source, objective__augment_labelled=joined, objective__fairness=0.5)
    batches = [feed.read(step) for step in range(3)]
    own = np.arange(24).reshape(4, 6) % 3 == 0
    others = [b._replace(labels=np.where(own, b.labels, (b.labels + 1) % 3)) for b in batches]
    (four, _), (one, _), (lied_to, _) = map(
        steps, [trainer] * 3, [batches, batches, others], [4, 1, 4]
    )
    np.testing.assert_equal(checkpoints.flatten(lied_to), checkpoints.flatten(four))
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), one, four)


def test_every_pool_image_comes_once_in_a_pass_after_its_labelled_one(source):
    _, dataset, feed = rig(source)
    rows = np.concatenate([feed.rows(step) for step in range(15)]).reshape(-1, 3)
    assert (rows[:, 0] < 9).all() and np.bincount(rows[:, 1:].ravel() - 9).tolist() == [8] * 30
    everything = data.Split.joined([dataset.train, dataset.train, dataset.unlabelled])
    np.testing.assert_array_equal(
        feed.read(4).images.reshape(24, 8, 8, 3), everything.images(feed.rows(4))
    )


def test_a_run_resumes_and_streams_exactly_and_logs_its_guesses(source, tmp_path):
    config = functools.partial(tiny.config, source, **SEMI, objective__start=0.25)
    result = train_and_evaluate(config(), run := tmp_path / "run")
    whole, lines = tiny.outcome(run), Run(run).lines
    assert result["num_unlabelled"] == 21 and "pseudolabels_accepted" not in lines[0]
    assert lines[-1]["pseudolabels_accepted"] > 0.3 and lines[-1]["pseudolabels_right"] > 0.8
    assert "guesser.confidence" in Run(run).checkpoints.load(8).arrays

    (run / "result.json").unlink()
    shutil.rmtree(run / "checkpoints/12")
    train_and_evaluate(config(), run)
    train_and_evaluate(config(train__resident_mb=0, train__steps_per_call=2), tmp_path / "streamed")
    assert tiny.outcome(run) == whole
    streamed = Run(tmp_path / "streamed")
    np.testing.assert_allclose(streamed.scored().logits, Run(run).scored().logits, atol=1e-4)


def test_another_pool_is_part_of_the_run_and_is_never_scored(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.write_data(tmp_path / "pool.npz", seed=5)
    flags = tiny.flags(source, **SEMI | {"data__unlabelled": "pool.npz"})
    assert main([*flags, "--workdir=run"]) == 0
    run = tmp_path / "run"
    assert "pseudolabels_right" not in Run(run).lines[-1]
    with pytest.raises(UsageError, match="trained on all 13 images"):
        evaluate(run, "pool.npz")

    monkeypatch.chdir(run)
    assert main(["train", "--workdir=."]) == main(["report", "."]) == 0
    monkeypatch.chdir(tmp_path)
    tiny.write_data(tmp_path / "pool.npz", seed=6)
    assert main([*flags, "--workdir=run"]) == 2
    (tmp_path / "pool.npz").unlink()
    assert len(Run(run).dataset().train) == 9


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data__unlabelled": "spare"}, "No step of objective.name=plain would use"),
        (SEMI | {"objective__clean_first": 1}, "No step of objective.name=freematch would use"),
        ({"objective__name": "fixmatch"}, "needs unlabelled images"),
    ],
)
def test_a_pool_and_its_objective_need_each_other(source, tmp_path, changes, message):
    with pytest.raises(UsageError, match=message):
        train_and_evaluate(
            tiny.config(source, **{"data__per_class": 3} | changes), tmp_path / "run"
        )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", catalogue.METHODS)
def test_any_method_can_make_the_strong_view(source, name):
    trainer, _, feed = rig(source, augment__name=name, model__name="small_cnn", model__width=2)
    state = jax.eval_shape(trainer.init, KEY)
    after, _ = jax.eval_shape(program(trainer), state, KEY, feed.read(0))
    assert jax.tree.map(np.shape, after) == jax.tree.map(np.shape, state)


@pytest.mark.parametrize("name", ["randblend", "puzzlemix", "automix", "ctaugment"])
def test_methods_that_read_the_labels_bear_rejected_ones(source, name):
    network = {"model__name": "small_cnn", "model__width": 2, "augment__name": name}
    trainer, _, feed = rig(source, objective__name="fixmatch", objective__threshold=1.0, **network)
    state, report = steps(trainer, [feed.read(0)], devices=1)
    assert report.pseudolabels.accepted == 0
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(state))
    if name == "ctaugment":  # No op has been rated.
        np.testing.assert_equal(state.method.state, jax.device_get(trainer.init(KEY).method.state))
