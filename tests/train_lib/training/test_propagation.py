import shutil

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from randms.train_lib.config import load_config, override
from randms.train_lib.inference import probe
from randms.train_lib.inference.classifier import Description
from randms.train_lib.inference.trained import load_trained
from randms.train_lib.runs.folder import Run
from randms.train_lib.training import propagation
from randms.train_lib.training.run import train_and_evaluate

pytestmark = pytest.mark.slow


def test_spreading_solves_zhou_s_equation(monkeypatch):
    monkeypatch.setattr(propagation, "_ROWS_AT_ONCE", 16)
    x, seeds = np.random.default_rng(0).standard_normal((40, 4)), np.eye(40, 3)
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    links = np.zeros((40, 40))
    for i, cosines in enumerate(unit @ unit.T):
        nearest = np.argsort(-cosines)[1:8]
        links[i, nearest] = cosines[nearest].clip(1e-3) ** 3
    links += links.T
    scale = np.diag(links.sum(1) ** -0.5)
    expected = 0.1 * scale @ np.linalg.solve(np.eye(40) - 0.9 * scale @ links @ scale, seeds)
    np.testing.assert_allclose(propagation.spread(x, seeds), expected, rtol=0.02)


def test_ridge_is_scikit_learn_s_with_classes_that_weigh_alike():
    x, labels = np.random.default_rng(0).standard_normal((12, 5)), np.repeat([0, 1, 2], [2, 4, 6])
    weights = 4 / np.bincount(labels)[labels]
    spread = np.cov(x.T, aweights=weights, bias=True).trace()
    theirs = Ridge(probe.RIDGE * spread).fit(x, 1.3 * np.log(28) * np.eye(3)[labels], weights)
    ours = probe.fit_ridge(x, labels, np.ones(12), 3)
    np.testing.assert_allclose(ours.kernel, theirs.coef_.T, atol=1e-5)


def test_a_cluster_takes_its_member_s_label_and_strangers_none():
    """Two long clusters, with the labelled images at opposite ends, which misleads a head."""
    random = np.random.default_rng(0)
    along, sides = np.linspace(-1, 1, 30), np.repeat([0, 1], 30)
    pool = np.column_stack([np.tile(along, 2), sides - 0.5, np.zeros(60), np.ones(60)])
    strangers = [0, 0, 9, 0] + 0.1 * random.standard_normal((30, 4))
    own = np.array([[-0.9, -0.5, 0, 1], [0.9, 0.5, 0, 1], [0, 0, 0, -9]])
    features = np.vstack([pool, strangers])
    logits = np.column_stack([features @ own[:2].T / 2, np.full(90, -9)])
    found = propagation.propagate(own, np.arange(3), Description(logits, features, None))
    assert np.mean(logits[:60].argmax(1) == sides) < 0.85
    assert np.mean(found.head(pool).argmax(1) == sides) > 0.95
    assert found.accepted[:60].mean() > 0.5 and not found.accepted[60:].any()


def test_finetune_uses_a_pool_and_resumes_exactly(hub_weights, shared_data, tmp_path):
    hub_weights("facebook/dinov2-small")
    changes = {
        "data.source": str(shared_data / "suite/steel/labelled/train"),
        "data.image_size": 56,
    }
    changes |= {"data.per_class": 2, "data.unlabelled": "spare", "data.folds": 2}
    changes |= {"model.trained_blocks": 0, "augment.name": "none", "train.probe": 1}
    config = override(
        load_config("finetune"), changes | {"train.steps": 2, "train.checkpoint_every": 1}
    )
    result = train_and_evaluate(config, tmp_path)
    assert result["num_unlabelled"] == 18 and Run(tmp_path).lines[-1]["pseudolabels_right"] > 0.6
    (tmp_path / "result.json").unlink()
    shutil.rmtree(tmp_path / "checkpoints/2")
    assert train_and_evaluate(config, tmp_path)["weights_sha256"] == result["weights_sha256"]


def test_after_few_passes_the_head_is_fitted_again(hub_weights, tmp_path, monkeypatch):
    hub_weights("facebook/dinov2-small")
    monkeypatch.setattr("randms.configs.choices.epochs_for", lambda images: 0.5)
    changes = {"data.per_class": 2, "data.image_size": 28, "data.validation_per_class": 1}
    changes |= {"data.score_on": "validation", "model.trained_blocks": 0, "augment.name": "none"}
    train_and_evaluate(override(load_config("finetune"), changes | {"train.probe": 1}), tmp_path)
    trained, train = load_trained(tmp_path), Run(tmp_path).dataset().train
    expected = probe.fit_ridge(trained.describe(train).features, train.labels, np.ones(20), 10)
    np.testing.assert_allclose(
        trained.weights["params"]["head"]["kernel"], expected.kernel, atol=1e-3
    )
