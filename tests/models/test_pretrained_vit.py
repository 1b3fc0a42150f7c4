import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import traverse_util

from randms.models import PretrainedViT
from tests.models.stored_vits import DEPTH, LAYOUTS, PIXELS, WIDTH, wave, write

pytestmark = pytest.mark.slow

# What the head sees of `wave`, from transformers 5.27.1 and timm 1.0.32 on PyTorch 2.13.0.
# Where the patch does not divide a side, PyTorch's bicubic resizing stretched the image first.
DINOV2_SMALL = {  # Every 128th feature.
    (518, 518): [-0.7314, 1.3452, -0.4203, 0.0588, 0.7903, -0.1477],
    (112, 224): [-0.2995, 1.3702, -0.2434, 0.0368, 0.8661, -0.085],
    (75, 64): [0.1694, 4.2481, 1.0257, 0.1473, 2.6467, 0.8063],
}
TINY = {  # Features 0, 3 and -1, at 20×20 and at 27×9.
    "google": [[0.0188, 1.0894, 0.3846], [0.0331, 1.1222, 0.3804]],
    "dinov2": [[0.2476, -0.3964, -0.4151], [0.2105, -0.3537, -0.4047]],
    "registers": [[0.2446, -0.3996, -0.4162], [0.2079, -0.3611, -0.4057]],
    "timm": [[-0.5485, 0.3128, -0.063], [-0.5636, 0.3156, -0.0538]],
    "timm_registers": [[-0.6071, 0.3148, 0.1779], [-0.6102, 0.3157, 0.238]],
    "timm_mean": [[0.071, -0.1602, 0.1047], [0.123, -0.1614, 0.1424]],
}


def shapes(model):
    return jax.eval_shape(lambda: model.init(jax.random.key(0), wave(8, 8), train=False))


def features(model, *sizes):
    """Through a head that is the identity, so `num_classes` must be the features' number."""
    variables, count = model.pretrained(shapes(model)), model.num_classes
    head = {"kernel": np.eye(count, dtype="f4"), "bias": np.zeros(count, "f4")}
    variables.setdefault("params", {})["head"] = head
    run = jax.jit(lambda v, images: [model.apply(v, x, train=False)[0] for x in images])
    return np.array(run(variables, [wave(*size) for size in sizes]))


def test_dinov2_small_gives_transformers_features(hub_weights):
    hub_weights(PretrainedViT.weights)
    found = features(PretrainedViT(768), *DINOV2_SMALL)
    np.testing.assert_allclose(found[:, ::128], list(DINOV2_SMALL.values()), atol=1e-3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_its_librarys_features(layout, tmp_path):
    count = 2 * WIDTH if layout in ("dinov2", "registers") else WIDTH
    model = PretrainedViT(count, weights=write(tmp_path, layout), trained_blocks=1)
    found = features(model, (20, 20), (27, 9))
    np.testing.assert_allclose(found[:, [0, 3, -1]], TINY[layout], atol=1e-4)
    assert {name: list(model.card[name]) for name in PIXELS} == PIXELS


def test_weights_in_bfloat16_load_from_a_file(tmp_path):
    weights = write(tmp_path, "timm", dtype=jnp.bfloat16) + "/model.safetensors"
    model = PretrainedViT(2, weights=weights, trained_blocks=0)
    assert {x.dtype for x in jax.tree.leaves(model.pretrained(shapes(model)))} == {np.dtype("f4")}


def test_a_stored_card_builds_the_network_without_its_weights(tmp_path):
    card = PretrainedViT.read_card(write(tmp_path, "registers"))
    assert json.loads(json.dumps(card)) == card
    read = PretrainedViT(2, weights=str(tmp_path), trained_blocks=1)
    given = PretrainedViT(2, weights=str(tmp_path / "gone"), trained_blocks=1, card=card)
    assert shapes(given) == shapes(read)
    assert hash(given) == hash(given.clone())


def test_without_a_preprocessor_the_statistics_are_the_familys(tmp_path, caplog):
    write(tmp_path, "google")
    (tmp_path / "preprocessor_config.json").unlink()
    assert PretrainedViT.read_card(str(tmp_path))["std"] == [0.5] * 3
    assert "no preprocessor_config.json" in caplog.text


@pytest.mark.parametrize(
    ("blocks", "depths"),
    [
        (0, {"head": 0}),
        (2, LAST_TWO := {"head": 0, "pool": 0, "block2": 1, "block1": 2}),
        (3, LAST_TWO | {"block0": 3, "tokens": 4, "patches": 4}),
    ],
)
def test_the_last_blocks_learn(blocks, depths, tmp_path):
    model = PretrainedViT(2, weights=write(tmp_path, "dinov2"), trained_blocks=blocks)
    paths = traverse_util.flatten_dict(shapes(model)["params"])
    assert {path[0]: model.depth_of(path) for path in paths} == depths


def test_frozen_blocks_cost_no_backward_pass_and_are_never_skipped(tmp_path):
    model = PretrainedViT(2, weights=write(tmp_path, "dinov2"), trained_blocks=0, drop_path=0.9)

    def score(params, variables):
        keys = np.zeros((1, 2), np.uint32)
        return model.apply({**variables, "params": params}, wave(8, 8), train=True, keys=keys).sum()

    variables = shapes(model)
    forward, both = (
        jax.jit(f).lower(variables["params"], variables).as_text()
        for f in (score, jax.value_and_grad(score))
    )
    assert both.count("dot_general") == forward.count("dot_general") + 1  # The head's gradient.
    assert "threefry" not in forward


@pytest.mark.parametrize(
    ("layout", "changes", "cause"),
    [
        ("google", {"config": {"model_type": "clip"}}, "is a clip model"),
        ("google", {"config": {"hidden_act": "relu"}}, "hidden_act=relu"),
        ("google", {"config": {"image_size": 32}}, "positions for another size"),
        ("dinov2", {"config": {"use_swiglu_ffn": True}}, "use_swiglu_ffn"),
        ("timm", {"config": {"architecture": "resnet18"}}, "timm's resnet18"),
        ("timm", {"config": {"global_pool": "map"}}, "global_pool='map'"),
        ("timm", {"config": {"model_args": {"act_layer": "silu"}}}, "sets act_layer"),
        ("timm", {"shapes": {"norm_pre.weight": (WIDTH,)}}, "lacks: norm_pre.weight"),
        ("timm", {"shapes": {"patch_embed.proj.weight": (WIDTH, 1, 4, 4)}}, "1 channels"),
        ("timm", {"shapes": {"blocks.1.attn.qkv.bias": (1,)}}, "block1.qkv.bias does not fit"),
        ("timm", {"shapes": {"blocks.1.ls1.gamma": (WIDTH,)}}, "also has block1.scale1"),
    ],
)
def test_what_we_cannot_compute_is_refused_with_its_cause(layout, changes, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        model = PretrainedViT(2, weights=write(tmp_path, layout, **changes), trained_blocks=0)
        model.pretrained(shapes(model))


def test_too_many_blocks_and_a_folder_without_a_config_are_refused(tmp_path):
    write(tmp_path, "timm")
    (tmp_path / "config.json").unlink()
    with pytest.raises(ValueError, match=r"cannot read .*config\.json"):
        PretrainedViT.read_card(str(tmp_path))
    with pytest.raises(ValueError, match=f"from 0 to {DEPTH}"):
        PretrainedViT(2, weights=write(tmp_path, "timm"), trained_blocks=DEPTH + 1)


def test_what_timm_saves_with_every_model_is_accepted(tmp_path):
    arguments = LAYOUTS["timm_mean"][0]["model_args"]
    arguments = arguments | {"global_pool": "avg", "in_chans": 3, "num_classes": 5}
    config = {"model_args": arguments, "global_pool": "token"}
    assert PretrainedViT.read_card(write(tmp_path, "timm_mean", config=config))["pool"] == "mean"
