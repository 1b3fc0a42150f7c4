import jax
import numpy as np
import pytest
import safetensors.numpy

from randms.models import hub
from randms.models.pretrained import PretrainedResNet18, PretrainedResNet50

Y, X, C = np.mgrid[:75, :64, :3]
WAVE = np.sin(0.11 * (C + 1) * X + 0.007 * Y * Y + C).astype(np.float32)[None]

# Every hundredth logit that timm 1.0.32 on PyTorch 2.14.1 gives for WAVE.
TIMM_18 = [-6.6314, -9.8307, -5.2696, -4.2387, -2.7316, -7.3317, -4.6765, -5.8179, -4.4109, -7.7606]
TIMM_50 = [
    -14.9239,
    -11.4723,
    -11.7287,
    -14.9686,
    -16.411,
    -15.0259,
    -1.6333,
    -7.8903,
    -5.5313,
    -15.0531,
]


def shapes(model):
    return jax.eval_shape(lambda: model.init(jax.random.key(0), WAVE, train=False))


@pytest.mark.parametrize(
    ("model", "expected"),
    [(PretrainedResNet18(1000, trained_stages=2), TIMM_18), (PretrainedResNet50(1000), TIMM_50)],
    ids=["18", "50"],
)
def test_logits_are_timms(model, expected, hub_weights):
    stored = safetensors.numpy.load_file(hub_weights(model.weights))
    variables = model.pretrained(shapes(model))
    variables["params"]["head"] = {"kernel": stored["fc.weight"].T, "bias": stored["fc.bias"]}
    logits = jax.jit(lambda v: model.apply(v, WAVE, train=False))(variables)
    np.testing.assert_allclose(logits[0, ::100], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("stages", "count"), [(0, 513_000), (1, 8_906_728), (4, 11_689_512 - 9_536)]
)
def test_only_the_last_stages_are_trained(stages, count):
    """ResNet-18 has 11,689,512 parameters, of which 9,536 are the stem's."""
    params = shapes(PretrainedResNet18(1000, trained_stages=stages))["params"]
    assert sum(x.size for x in jax.tree.leaves(params)) == count


def test_another_networks_weights_are_refused(hub_weights, tmp_path):
    arrays = safetensors.numpy.load_file(hub_weights("timm/resnet18.a1_in1k"))
    deeper = arrays | {"layer1.2.conv1.weight": arrays["layer1.1.conv1.weight"]}
    safetensors.numpy.save_file(deeper, tmp_path / "model.safetensors")
    for network, message in [
        (PretrainedResNet18, "also has"),
        (PretrainedResNet50, "does not fit"),
    ]:
        model = network(2, weights=str(tmp_path))
        with pytest.raises(ValueError, match=f"for another network.*{message}"):
            model.pretrained(shapes(model))


def test_a_folder_without_sound_weights_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cannot read"):
        hub.load_safetensors(str(tmp_path))
    (tmp_path / "model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(ValueError, match="cannot read"):
        hub.load_safetensors(str(tmp_path))


def test_depth_counts_residual_blocks_from_the_head():
    model = PretrainedResNet50(2)
    names = ["head", "layer4.2.conv3", "layer4.0.downsample.0", "layer1.0.conv1", "conv1"]
    assert [model.depth_of((name, "Conv_0", "kernel")) for name in names] == [0, 1, 3, 16, 17]


def test_a_variant_with_the_same_arrays_is_refused(tmp_path):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text('{"architecture": "resnetaa50"}')
    with pytest.raises(ValueError, match="resnetaa50, and not a plain resnet50"):
        PretrainedResNet50.read_card(str(tmp_path))
