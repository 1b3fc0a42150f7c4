import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from sklearn.decomposition import PCA

import randms
from randms import measures

KEY = jax.random.key(0)
MIXUP, NONE = randms.mixup(), randms.none()


@pytest.fixture(scope="module")
def images():
    return np.random.RandomState(0).randint(256, size=(12, 6, 6, 1)).astype(np.uint8)


def test_principal_variance_is_that_of_an_exact_pca():
    points = np.random.RandomState(0).randn(400, 300) / np.sqrt(np.arange(1, 301)) + 5
    kept, total = measures.principal_variance(points, 20)
    exact = PCA(20, svd_solver="full").fit(points).explained_variance_.sum()
    np.testing.assert_allclose([kept, total], [exact, points.var(0, ddof=1).sum()], rtol=5e-3)


def test_a_cloud_has_a_new_partner_for_each_draw_and_never_the_image_itself():
    images = np.zeros((3, 6, 6, 1), np.uint8)
    images[1, 0, 0] = images[2, 0, 1] = 255
    cloud = measures.cloud(KEY, MIXUP, images, 0, 700)
    with_first, with_second = cloud[:, 0, 0, 0] > 0, cloud[:, 0, 1, 0] > 0
    assert (with_first ^ with_second).all()
    assert 0.43 < with_first.mean() < 0.57
    assert len(np.unique(cloud.sum((1, 2, 3)))) > 690


def test_diversity_of_mixup_has_its_closed_form(images):
    """A sample is x + u (x' - x), with u uniform: E[u] = 1/2 and E[u²] = 1/3."""
    x, wanted = images.reshape(12, -1) / 255 / 0.25, []
    for i in range(12):
        d = np.delete(x, i, 0) - x[i]
        covariance = d.T @ d / 11 / 3 - np.outer(d.mean(0), d.mean(0)) / 4
        wanted.append(np.linalg.eigvalsh(covariance)[-3:].sum())
    sizes = {"draws": 3000, "components": 3, "clouds": 12, "anchors": 600}
    value, error = measures.diversity(KEY, MIXUP, images, std=0.25, **sizes)
    assert abs(value - np.mean(wanted)) < 3 * error < 0.1 * value


def test_no_augmentation_has_no_diversity(images):
    found = measures.diversity(KEY, NONE, images, draws=3000, components=3, clouds=2, anchors=2)
    assert found == pytest.approx((0, 0), abs=1e-6)


def test_tsne_keeps_clouds_apart(images):
    noise = np.random.RandomState(0).randn(3, 20, 6, 6, 1)
    plane = measures.tsne(images[:3, None] / 255 + 0.01 * noise)
    distances = np.linalg.norm(plane[:, :, None] - plane.mean(1)[None, None], axis=-1)
    assert (distances.argmin(-1) == np.arange(3)[:, None]).all()


def test_bias_of_mixup_is_uniform_up_to_half_root_two(images):
    moved = measures.bias(KEY, MIXUP, images, np.eye(12), draws=300)
    levels = np.array([0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(np.quantile(moved, levels), levels / np.sqrt(2), atol=0.02)
    assert not measures.bias(KEY, NONE, images, np.eye(12)).any()


def test_realism_is_the_cross_entropy_of_each_sample(images):
    weights = np.random.RandomState(1).randn(36, 12)
    losses = measures.realism(
        KEY, NONE, images, np.eye(12), lambda x: x.reshape(-1, 36) @ weights, draws=11
    )
    log_p = scipy.special.log_softmax(images.reshape(12, -1) / 255 @ weights, 1)
    np.testing.assert_allclose(losses, np.tile(-log_p.diagonal(), (11, 1)), atol=1e-4)


def test_realism_scores_the_mixed_label():
    """A network that knows the mixture loses only its entropy: 1/2, for a uniform λ."""
    images = np.zeros((12, 6, 6, 1), np.uint8)
    images[np.arange(12), np.arange(12) // 6, np.arange(12) % 6] = 255
    losses = measures.realism(
        KEY,
        MIXUP,
        images,
        np.eye(12),
        lambda x: jnp.log(x.reshape(-1, 36)[:, :12] + 1e-9),
        draws=200,
    )
    assert losses.mean() == pytest.approx(0.5, abs=0.02)


def test_gradcam_of_a_linear_network():
    random = np.random.RandomState(0)
    x, mix, head = random.randn(2, 4, 5, 3), random.randn(3, 6), random.randn(6, 7)

    def forward(x, tap):
        return tap("pooled", tap("stage1", tap("stem", x) @ mix).mean((1, 2))) @ head

    cam = measures.gradcam(forward, jnp.asarray(x), jnp.array([4, 1]))
    high = head[:, [4, 1]].T / 20
    assert list(cam.heat) == ["stem", "stage1"]
    np.testing.assert_allclose(cam.weights["stage1"], high, atol=1e-5)
    np.testing.assert_allclose(cam.weights["stem"], high @ mix.T, atol=1e-5)
    heat = np.einsum("nhwc,nc->nhw", x @ mix, high).clip(0)
    np.testing.assert_allclose(cam.heat["stage1"], heat, atol=1e-5)


def test_convergence_measures_speed_apart_from_the_floor():
    steps = np.arange(0, 1001)
    for floor in (0, 2):
        found = measures.convergence(steps, floor + np.exp(-steps / 100))
        wanted = floor + np.exp(-1), floor + np.exp(-10), np.ceil(100 * np.log(10))
        assert found == pytest.approx(wanted)


def test_hog_svm_tells_stripes_apart_whatever_their_brightness():
    def stripes(level):
        across = np.tile(np.arange(16) // 2 % 2 * level, (16, 1))
        return np.stack([across, across.T])[..., None].astype(np.uint8)

    predicted = measures.hog_svm(stripes(250), np.array([7, 3]), stripes(20)[::-1])
    assert predicted.tolist() == [3, 7]
