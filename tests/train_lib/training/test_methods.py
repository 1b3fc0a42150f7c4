"""Every method in the real trainer: on four devices, grey and non-square, under MixLoss."""

import ast
import functools
import inspect
import re
import shutil
import textwrap
from pathlib import Path

import jax
import numpy as np
import pytest

from randms.catalogue import METHODS
from randms.train_lib import data, parallel
from randms.train_lib.classifier import standardisation
from randms.train_lib.config import override
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.runs import checkpoints
from randms.train_lib.training.build import build_method, build_recipe
from randms.train_lib.training.feed import Feed
from randms.train_lib.training.programs import SHARED
from randms.train_lib.training.run import train_and_evaluate
from randms.train_lib.training.step import Batch, init_state, train_step

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[3] / "docs"
MODEL_FREE = ["cutout", "random_erasing", "hmix", "gmix", "fmix", "gridmix", "saliencymix"]
DOCUMENTED = ["their_lab.manual:stripes", "their_lab.manual:channel_roll"]
FEW_OPS = "identity,autocontrast,equalize,color,contrast,sharpness,solarize,shear_x,shear_y"

# One run for each method that has its own `predict`, and one for all that `as_method` lifts.
RUNS = {
    "model_free": {
        "name": "randaugment",
        "then": ["trivialaugment", *MODEL_FREE, *DOCUMENTED],
        "exclude": FEW_OPS,
    },
    "augmix": {"name": "augmix", "exclude": FEW_OPS.removeprefix("identity,")},
    "manifold_mixup": {"name": "manifold_mixup"},
    "moex": {"name": "moex", "probability": 0.5},
    "puzzlemix": {"name": "puzzlemix", "grids": (4,)},
    "automix": {"name": "automix", "per_step": True},
    "ctaugment": {"name": "ctaugment", "exclude": FEW_OPS, "decay": 0.5},
}

PLUG_INS = """
    import flax.linen as nn
    import randms

    class Tiny(nn.Module):
        num_classes: int
        axis_name: str | None = None

        @nn.compact
        def __call__(self, x, *, train, tap=lambda site, x: x):
            x = nn.BatchNorm(not train, axis_name=self.axis_name)(nn.Dense(4, use_bias=False)(x))
            x = tap("stage1", nn.tanh(tap("stem", x))[:, ::2, ::2])
            return nn.Dense(self.num_classes)(tap("pooled", tap("stage2", x).mean((1, 2))))

    def halves(*, share: float = 0.5):
        return randms.mask_mixer(lambda key, shape: {}, lambda draw, shape: share)
"""


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    """These runs are all compilation. The library's tests check the optimised programs."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Makes configs that name a network from a package outside the project."""
    folder = tmp_path_factory.mktemp("site-packages")
    (folder / "their_lab").mkdir()
    (folder / "their_lab" / "__init__.py").touch()
    (folder / "their_lab" / "parts.py").write_text(textwrap.dedent(PLUG_INS))
    manual = (DOCS / "extending.md").read_text(encoding="utf-8")
    examples = "".join(re.findall(r"```python(.*?)```", manual, re.DOTALL))
    (folder / "their_lab" / "manual.py").write_text(examples, encoding="utf-8")
    images = np.random.default_rng(0).integers(0, 256, (30, 9, 13, 1), np.uint8)
    labels = np.arange(30) % 3
    np.savez(
        folder / "grey.npz",
        **{"x_train": images[:24], "y_train": labels[:24]},
        **{"x_test": images[24:], "y_test": labels[24:]},
    )
    base = {
        "data": {"source": str(folder / "grey.npz")},
        "model": {"name": "their_lab.parts:Tiny"},
        "objective": {"name": "mixloss", "simplex": False},
        "train": {"steps": 4, "batch_size": 8, "checkpoint_every": 2, "eval_every": 4},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield lambda augment, **changes: override({**base, "augment": augment}, changes)


def load(config):
    settings = ask(config)
    dataset = data.load(**settings.data)
    assert dataset.preprocessing.shape == (9, 13, 1)
    return settings, dataset


@pytest.mark.parametrize("name", RUNS)
def test_a_method_resumes_exactly_and_trains_alike_on_one_device(name, config, tmp_path):
    whole = train_and_evaluate(config(RUNS[name]), tmp_path)
    store = checkpoints.Checkpoints(tmp_path / "checkpoints")
    unbroken = store.load(4).arrays
    shutil.rmtree(tmp_path / "checkpoints" / "4")
    (tmp_path / "result.json").unlink()
    resumed = train_and_evaluate(config(RUNS[name]), tmp_path)
    assert resumed["weights_sha256"] == whole["weights_sha256"]
    np.testing.assert_equal(store.load(4).arrays, unbroken)

    settings, dataset = load(config(RUNS[name]))
    trainer, feed = (
        SHARED.trainer(settings, dataset),
        Feed(dataset.train, settings),
    )
    step = functools.partial(train_step, recipe=trainer.recipe, phase=trainer.phase(0))
    alone = parallel.over_devices(step, (None, None, Batch(None, None, 0)))
    key = np.asarray(parallel.seed_key(settings.seed))
    state = first = jax.device_get(trainer.init(key, standardisation(dataset.preprocessing)))
    for i in range(4):
        batch = Batch(dataset.train.images(), dataset.train.labels, feed.rows(i)[None])
        state, _ = jax.device_get(alone(state, key, batch))
    for path, array in checkpoints.flatten(state.without_frozen()[0]).items():
        np.testing.assert_allclose(array, unbroken[path], atol=2e-5, err_msg=path)
    for before, after in zip(first.method, state.method, strict=True):
        assert before is None or not jax.tree.all(jax.tree.map(np.array_equal, before, after))


@pytest.mark.parametrize(
    ("name", "model", "dtype", "objective"),
    [
        ("manifold_mixup", "small_cnn", "bfloat16", "plain"),
        ("manifold_mixup", "resnet18", "bfloat16", "augdrop"),
        ("moex", "preact_resnet18", "bfloat16", "wemix"),
        ("automix", "wrn_var_10_1", "bfloat16", "wemix"),
        ("puzzlemix", "small_cnn", "bfloat16", "augdrop"),
        ("their_lab.manual:feature_noise", "their_lab.manual:TwoStages", "float32", "plain"),
    ],
)
def test_a_step_keeps_the_states_shapes_and_types(name, model, dtype, objective, config):
    changes = {"model.name": model, "model.dtype": dtype, "objective.name": objective}
    check_step(config({"name": name}, **changes))


@pytest.mark.parametrize(
    "name", ["augmix", "manifold_mixup", "moex", "puzzlemix", "automix", "ctaugment"]
)
def test_an_ensemble_takes_each_method_that_uses_the_network(name, config):
    model = {"model.name": "wavelet_cnn", "model.members": 2, "model.dtype": "bfloat16"}
    more = {"objective.name": "mixloss", "train.optimizer": "muon"}
    check_step(config({"name": name}, **model, **more))


@pytest.mark.parametrize("name", ["augmix", "moex", "puzzlemix", "ctaugment"])
def test_a_vit_takes_the_other_methods_with_all_of_the_recipe(name, config):
    model = {"model.name": "vit_tiny", "model.depth": 4, "model.dtype": "bfloat16"}
    recipe = {"train.accumulate": 2, "train.layer_decay": 0.8, "objective.label_smoothing": 0.1}
    augment = {"name": name, "crop": "resized", "before": ["cutout"]}
    check_step(config(augment, **model, **recipe, **{"train.optimizer": "muon"}))


def check_step(config):
    settings, dataset = load(config)
    recipe = build_recipe(settings, dataset.preprocessing, 3)
    key, batch = jax.random.key(0), Feed(dataset.train, settings).read(0)
    state = jax.eval_shape(functools.partial(init_state, recipe=recipe), key)
    step = functools.partial(train_step, recipe=recipe, phase=recipe.objective[0])
    after, _ = jax.eval_shape(parallel.over_devices(step, (None, None, 0)), state, key, batch)
    kinds = functools.partial(jax.tree.map, lambda x: (x.shape, x.dtype))
    assert kinds(after) == kinds(state)


def test_automix_adds_the_papers_parameters_to_wrn_28_10(config):
    settings = ask(config({"name": "automix"}, **{"model.name": "wrn_28_10"}))
    recipe = build_recipe(settings, data.Preprocessing((32, 32, 3), (0.5,) * 3, (0.5,) * 3), 100)
    state = jax.eval_shape(functools.partial(init_state, recipe=recipe), jax.random.key(0))
    assert sum(x.size for x in jax.tree.leaves(state.method.params)) == 115_781


def augmented(config, images):
    """The draws, images and labels that the config's method makes of 400 images in two classes."""
    settings, dataset = load(config)
    augment = build_method(settings.augment, dataset.preprocessing)
    images, labels = np.tile(images, (200, 9, 13, 1)), np.tile(np.eye(2), (200, 1))
    draws = augment.draw_batch(jax.random.key(0), images.shape)
    return jax.device_get((draws, *augment.apply_batch(draws, images, labels)))


BLACK_AND_WHITE = np.uint8([0, 255]).reshape(2, 1, 1, 1)


def test_a_mixer_from_another_package_takes_options_and_follows_by_a_coin(config):
    then = [{"name": "their_lab.parts:halves", "share": share} for share in (0.125, 0.25)]
    draws, _, labels = augmented(config({"name": "basic", "then": then}), BLACK_AND_WHITE)
    shares = labels[::2, 1][draws.partner[::2] % 2 == 1]
    assert set(shares) == {0.125, 0.25}
    assert np.mean(shares == 0.25) == pytest.approx(0.5, abs=0.15)


def test_an_eraser_paints_in_the_datas_mean_colour(config):
    _, images, _ = augmented(config({"name": "cutout"}), BLACK_AND_WHITE)
    mean = load(config({}))[1].preprocessing.mean[0]
    np.testing.assert_allclose(np.unique(images), [0, mean, 1], atol=0.501 / 255)


def test_a_method_that_uses_the_network_cannot_be_chained(config, tmp_path):
    with pytest.raises(UsageError, match="automix uses the network"):
        train_and_evaluate(config({"name": "randaugment", "then": ["automix"]}), tmp_path)


def test_a_site_that_the_network_lacks_is_refused_before_the_run_starts(config, tmp_path):
    with pytest.raises(UsageError, match="no site 'stage4'"):
        train_and_evaluate(config({"name": "moex", "site": "stage4"}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", METHODS)
def test_the_catalogue_page_has_each_methods_options_and_defaults(name):
    page = (DOCS / "catalogue.md").read_text(encoding="utf-8")
    row = next(line for line in page.splitlines() if line.startswith(f"| `{name}` |"))
    listed = {key: ast.literal_eval(text) for key, text in re.findall(r"`(\w+)=(.*?)`", row)}
    defaults = {key: p.default for key, p in inspect.signature(METHODS[name]).parameters.items()}
    assert listed.keys() == defaults.keys() - {"exclude", "fill", "per_step", "flip", "pad"}
    for key, value in listed.items():
        assert value == defaults[key] or value == pytest.approx(defaults[key], rel=1e-3)
