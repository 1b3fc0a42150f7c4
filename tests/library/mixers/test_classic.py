import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from PIL import Image

import randms

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)


def black_and_white(height, width):
    return randms.Pair(
        randms.Example(jnp.zeros((height, width, 1)), jnp.array([1.0, 0])),
        randms.Example(jnp.ones((height, width, 1)), jnp.array([0.0, 1])),
    )


@pytest.mark.parametrize(
    "mixer",
    [
        randms.mixup(),
        randms.cutmix(),
        randms.resizemix(),
        randms.ip_rp(),
        randms.ip_rp(alternate=True),
    ],
    ids=["mixup", "cutmix", "resizemix", "ip_rp", "alternate"],
)
def test_the_label_agrees_with_the_pixels(mixer):
    def mix(key):
        return mixer.apply(mixer.draw(key, (7, 7, 1)), black_and_white(7, 7)).own

    images, labels = jax.jit(jax.vmap(mix))(jax.random.split(KEY, 500))
    np.testing.assert_allclose(images.mean((1, 2, 3)), labels[:, 1], atol=1e-6)
    np.testing.assert_allclose(labels.sum(1), 1, atol=1e-6)
    assert labels[:, 1].std() > 0.1


def test_a_small_box_leaves_most_weight_on_the_own_label():
    draw = {"lam": jnp.float32(0.95), "centre": jnp.array([5, 5])}
    image, label = randms.cutmix().apply(draw, black_and_white(10, 10)).own
    assert image.sum() == 4
    np.testing.assert_allclose(label, [0.96, 0.04], atol=1e-6)


@pytest.mark.parametrize(("height", "width"), [(8, 40), (40, 8)])
@pytest.mark.parametrize("name", ["cutmix", "resizemix"])
def test_a_box_takes_each_side_from_its_own_axis(name, height, width):
    draw = {"lam": jnp.float32(0.75), "scale": jnp.float32(0.5)}
    draw["centre"] = jnp.array([height // 2, width // 2])
    image = getattr(randms, name)().apply(draw, black_and_white(height, width)).own.image
    assert (image.any(1).sum(), image.any(0).sum()) == (height // 2, width // 2)


def test_resizemix_pastes_the_whole_partner_as_pillow_shrinks_it():
    # Odd sides, so that no sample falls between two pixels, where Pillow's rounding error decides.
    images = np.random.default_rng(0).integers(256, size=(100, 21, 35, 3), dtype="u1")
    mixer = randms.resizemix()
    draws = jax.device_get(mixer.draw_batch(KEY, images.shape))
    out = np.round(np.asarray(mixer.apply_batch(draws, images, np.eye(100))[0]) * 255)
    for i, (scale, (y, x)) in enumerate(
        zip(draws.params["scale"], draws.params["centre"], strict=True)
    ):
        height, width = int(scale * 21), int(scale * 35)
        corner = np.clip([x - width // 2, y - height // 2], 0, [35 - width, 21 - height])
        patch = Image.fromarray(images[draws.partner[i]]).resize((width, height), Image.NEAREST)
        expected = Image.fromarray(images[i])
        expected.paste(patch, corner.tolist())
        np.testing.assert_array_equal(out[i], expected)


@pytest.mark.parametrize("alpha", [0.2, 0.5, 1.0, 8.0])
def test_lambda_is_beta_distributed(alpha):
    lam = np.asarray(randms.mixup(alpha=alpha).draw_batch(KEY, (20_000, 4, 4, 1)).params["lam"])
    points = np.array([0.001, 0.01, 0.1, 0.3, 0.45, 0.5, 0.6, 0.8, 0.95, 0.999])
    found = (lam[:, None] <= points).mean(0)
    np.testing.assert_allclose(found, scipy.stats.beta(alpha, alpha).cdf(points), atol=0.012)


def test_labels_keep_full_precision_among_400_classes():
    labels = jax.nn.one_hot(jnp.array([257, 399]), 400, dtype=jnp.bfloat16)
    _, mixed = randms.mixup()(KEY, np.zeros((2, 4, 4, 1), np.uint8), labels)
    assert mixed.dtype == jnp.float32
    assert set(np.nonzero(mixed)[1].tolist()) == {257, 399}
    np.testing.assert_allclose(mixed.sum(1), 1, atol=1e-6)


def test_a_mask_that_would_broadcast_wrongly_is_refused():
    with pytest.raises(ValueError, match="mask"):
        randms.blend(black_and_white(5, 5), jnp.ones(5))
