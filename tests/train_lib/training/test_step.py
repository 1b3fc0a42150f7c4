"""The step against its definition, worked out by hand on a linear network."""

import functools

import jax
import numpy as np
import pytest
import scipy.special

import randms
from randms import objectives
from randms.train_lib import parallel
from randms.train_lib.classifier import standardisation
from randms.train_lib.runs import checkpoints, weight_files
from randms.train_lib.training.feed import Feed
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.programs import SHARED
from randms.train_lib.training.step import inspect_step, train_step
from tests import tiny

pytestmark = pytest.mark.slow

KEY = np.array([0, 0], np.uint32)


class Rig:
    def __init__(self, source, **more):
        settings, self.dataset = tiny.resolved(source, **more)
        self.trainer = SHARED.trainer(settings, self.dataset)
        self.feed = Feed(self.dataset.train, settings)

    def start(self, step=0):
        pixels = standardisation(self.dataset.preprocessing)
        return jax.device_get(self.trainer.init(KEY, pixels))._replace(step=np.int32(step))

    def run(self, function, state, steps=1, devices=4):
        phase = self.trainer.phase(int(state.step))
        bound = functools.partial(function, recipe=self.trainer.recipe, phase=phase)
        program = parallel.over_devices(bound, (None, None, 0))
        for step in range(state.step, state.step + steps):
            batch = self.feed.read(step)
            images, labels = (x.reshape(devices, -1, *x.shape[2:]) for x in batch[:2])
            rows = np.indices(labels.shape)[1]
            out = jax.device_get(program(state, KEY, type(batch)(images, labels, rows)))
            state = out[0]
        return out

    def logits(self, state, images):
        params, scaling = state.weights["params"], self.dataset.preprocessing
        x = ((images - scaling.mean) / scaling.std).reshape(len(images), -1)
        x = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5)
        return x @ params["Dense_0"]["kernel"] + params["Dense_0"]["bias"]


def cross_entropy(logits, labels):
    return -(labels * scipy.special.log_softmax(logits, axis=1)).sum(1).mean()


@pytest.fixture(scope="module")
def basic(source):
    return Rig(source, augment__name="basic")


@pytest.mark.parametrize("clean_size", [None, 4])
def test_mixloss_weights_two_terms_of_one_forward_pass(source, basic, clean_size):
    rig = Rig(
        source, objective__name="mixloss", objective__delta=0.2, objective__clean_size=clean_size
    )
    state = rig.start()
    mixed, clean = rig.run(inspect_step, state), basic.run(inspect_step, state)
    logits = rig.logits(state, np.concatenate([mixed.images, clean.images[:clean_size]]))
    corrected = randms.corrected_cross_entropy(logits[:8], mixed.targets, 0.2).mean()
    expected = 0.1 * cross_entropy(logits[8:], clean.targets[:clean_size]) + 0.9 * corrected
    _, report = rig.run(train_step, state)
    np.testing.assert_allclose(report.loss, expected, rtol=1e-4)
    assert report.images_seen == len(logits)


@pytest.mark.parametrize(
    ("objective", "step"),
    [({"objective__name": "wemix"}, 11), ({"objective__clean_first": 0.5}, 5)],
)
def test_a_clean_phase_is_exactly_the_step_of_basic(source, basic, objective, step):
    rig = Rig(source, augment__name="randmsaugment", **objective)
    ours, theirs = (checkpoints.flatten(r.run(train_step, basic.start(step))) for r in (rig, basic))
    assert weight_files.sha256(ours) == weight_files.sha256(theirs)


def test_each_member_of_an_ensemble_has_its_own_loss(source):
    rig = Rig(source, model__name="wavelet_cnn", model__width=2, model__members=3)
    state, classifier = rig.start(), rig.trainer.recipe.classifier
    seen = rig.run(inspect_step, state)
    apply = functools.partial(classifier.apply, state.weights, key=KEY)
    logits = np.asarray(jax.jit(jax.vmap(apply, axis_name=parallel.AXIS))(seen.images[None])[0][0])
    expected = np.mean([cross_entropy(logits[:, member], seen.targets) for member in range(3)])
    np.testing.assert_allclose(rig.run(train_step, state)[1].loss, expected, rtol=1e-4)
    assert expected > 1.01 * cross_entropy(logits.mean(1), seen.targets)


def test_one_two_and_four_devices_train_alike(source):
    rig = Rig(
        source,
        model__name="small_cnn",
        model__width=2,
        objective__name="mixloss",
        objective__clean_size=4,
    )
    start = rig.start()
    one, *others = (rig.run(train_step, start, 5, devices) for devices in (1, 2, 4))
    for other in others:
        jax.tree.map(functools.partial(np.testing.assert_allclose, atol=2e-5), other, one)
    moved = jax.tree.map(
        lambda a, b: np.abs(a - b).max(),
        one[0].without_frozen()[0].weights,
        start.without_frozen()[0].weights,
    )
    assert min(jax.tree.leaves(moved)) > 1e-4


def test_one_two_and_four_devices_see_the_same_pixels(source):
    rig = Rig(source, augment__name="randmsaugment", train__batch_size=64)  # Of 30 images.
    one, *others = (rig.run(inspect_step, rig.start(7), devices=n) for n in (1, 2, 4))
    for other in others:
        jax.tree.map(np.testing.assert_array_equal, other, one)
    assert len(np.unique(one.images, axis=0)) == 64


def test_flops_are_six_for_each_multiply_add(source):
    classifier = Rig(source, model__name="small_cnn", model__width=2).trainer.recipe.classifier
    pixels, inputs, outputs = [64, 16, 16, 4, 4, 1], [3, 2, 2, 4, 4, 8], [2, 2, 4, 4, 8, 8]
    expected = 9 * np.prod([pixels, inputs, outputs], axis=0).sum() + 8 * 3
    assert training_flops_per_image(classifier) == 6 * expected


def test_label_smoothing_spreads_a_share_of_every_terms_labels(source):
    rig = Rig(source, objective__label_smoothing=0.3)
    state = rig.start()
    seen = rig.run(inspect_step, state)
    expected = cross_entropy(rig.logits(state, seen.images), 0.7 * seen.targets + 0.1)
    np.testing.assert_allclose(rig.run(train_step, state)[1].loss, expected, rtol=1e-4)


def clean_and_doubled(*, weight: float = 2.0):
    return (objectives.Phase(1.0, None, objectives.Term(weight)),)


def test_a_users_own_objective_gets_its_options(source, basic):
    rig = Rig(source, objective__name=f"{__name__}:clean_and_doubled", objective__weight=3)
    ours, plain = (r.run(train_step, basic.start())[1].loss for r in (rig, basic))
    np.testing.assert_allclose(ours, 3 * plain, rtol=1e-6)


def test_transforms_come_between_the_crop_and_the_method(source, basic):
    paint = [{"name": "cutout", "size": 1.0, "fill": (1.0,)}]
    rig = Rig(source, augment__name="basic", augment__before=paint)
    ours, plain = (r.run(inspect_step, basic.start()).images for r in (rig, basic))
    assert ((ours == plain) | (ours == 1)).all()
    assert (ours == 1).mean() >= 0.25 > (plain == 1).mean()


def test_a_resized_crop_of_the_whole_area_is_the_image(source):
    whole = {"augment__crop": "resized", "augment__crop_area": (1, 1), "augment__flip": False}
    rig = Rig(source, augment__name="basic", **whole)
    images = rig.dataset.train.images(rig.feed.rows(0))
    np.testing.assert_allclose(rig.run(inspect_step, rig.start()).images * 255, images, atol=1e-3)


@pytest.mark.parametrize(
    ("method", "objective"),
    [("mixup", "mixloss"), ("manifold_mixup", "plain"), ("automix", "plain")],
)
def test_a_vits_update_is_the_same_in_parts_and_on_any_devices(source, method, objective):
    vit = {"model__name": "vit_tiny", "model__drop_path": 0.5, "train__optimizer": "sgd"}
    vit |= {"model__width": 8, "model__depth": 3, "model__heads": 2}
    more = {"augment__name": method, "objective__name": objective, "train__batch_size": 16, **vit}
    whole, parts = Rig(source, **more), Rig(source, train__accumulate=2, **more)
    start = whole.start()
    one, four = whole.run(train_step, start, 2, devices=1), parts.run(train_step, start, 2)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5, rtol=1e-4), four, one)
    moved = jax.tree.map(
        lambda a, b: np.abs(a - b).max(),
        one[0].without_frozen()[0].weights,
        start.without_frozen()[0].weights,
    )
    assert max(jax.tree.leaves(moved["params"]["block0"])) > 1e-4


def test_with_batchnorm_each_part_is_a_batch_of_its_own(source):
    rig = Rig(source, train__accumulate=2, train__batch_size=16)
    state = rig.start()
    seen = rig.run(inspect_step, state)
    halves = [
        cross_entropy(rig.logits(state, seen.images[i::2]), seen.targets[i::2]) for i in (0, 1)
    ]
    np.testing.assert_allclose(rig.run(train_step, state)[1].loss, np.mean(halves), rtol=1e-4)
