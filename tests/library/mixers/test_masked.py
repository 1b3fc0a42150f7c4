import functools

import jax
import numpy as np
import pytest
from scipy import ndimage

import randms
from randms.ops.saliency import RADII, saliency

pytestmark = pytest.mark.slow

HEIGHT, WIDTH = SIDES = 13, 18
MIXERS = {
    "hmix": randms.hmix(),
    "gmix": randms.gmix(),
    "fmix": randms.fmix(),
    "gridmix": randms.gridmix(),
    "saliencymix": randms.saliencymix(probability=1),
}


@functools.cache
def mixed(name, size=200):
    """Black images, each mixed with a white one: their masks, label weights and draws."""
    white = np.arange(size + 1) == size
    images = np.broadcast_to(np.uint8(255 * white)[:, None, None, None], (size + 1, *SIDES, 1))
    draws = MIXERS[name].draw_batch(jax.random.key(0), images.shape)
    draws = draws._replace(partner=np.full(size + 1, size))
    masks, labels = MIXERS[name].apply_batch(draws, images, np.float32([~white, white]).T)
    masks, labels, params = jax.device_get((masks, labels, draws.params))
    return masks[:size, ..., 0], labels[:size, 1], [randms.row(params, i) for i in range(size)]


def cutmix_box(centre, area):
    inside = np.zeros(SIDES, bool)
    halves = [int(side * np.sqrt(area)) // 2 for side in SIDES]
    inside[*(slice(max(c - h, 0), c + h) for c, h in zip(centre, halves, strict=True))] = True
    return inside


@pytest.mark.parametrize("name", MIXERS)
def test_the_label_is_true_to_the_pixels(name):
    masks, weights, _ = mixed(name)
    np.testing.assert_allclose(masks.mean((1, 2)), weights, atol=1e-5)
    assert weights.std() > 0.05


def test_hmix_cuts_inside_its_box_and_blends_outside_to_a_label_of_exactly_lambda():
    for mask, weight, draw in zip(*mixed("hmix"), strict=True):
        inside = cutmix_box(draw["centre"], 0.5 * (1 - draw["lam"]))
        expected = np.where(inside, 1, 1 - draw["lam"] / (1 - inside.mean()))
        np.testing.assert_allclose(mask, expected, atol=1e-5)
        assert 1 - weight == pytest.approx(draw["lam"], abs=1e-5)


def test_gmix_shows_the_lesser_image_through_a_gaussian():
    for mask, _, draw in zip(*mixed("gmix"), strict=True):
        lam, squares = draw["lam"], (np.indices(SIDES).T - draw["centre"]).T ** 2
        spot = np.exp(-np.pi * squares.sum(0) / (min(lam, 1 - lam) * HEIGHT * WIDTH + 1e-12))
        np.testing.assert_allclose(1 - mask, spot if lam < 0.5 else 1 - spot, atol=1e-5)


@pytest.mark.parametrize("name", ["hmix", "gmix"])
def test_lambda_at_either_end_gives_one_image(name):
    images = np.uint8([0, 255])[:, None, None, None] * np.ones((*SIDES, 1), np.uint8)
    params = {"lam": np.float32([0, 1]), "centre": np.full((2, 2), 6)}
    _, labels = MIXERS[name].apply_batch(randms.Draws(params, np.array([1, 0])), images, np.eye(2))
    np.testing.assert_allclose(labels, [[0, 1], [0, 1]], atol=1.01 / (HEIGHT * WIDTH))


def test_fmix_keeps_the_drawn_area_where_low_passed_noise_is_highest():
    masks, _, draws = mixed("fmix")
    frequency = np.sqrt(np.add.outer(np.fft.fftfreq(HEIGHT) ** 2, np.fft.rfftfreq(WIDTH) ** 2))
    for mask, draw in zip(masks, draws, strict=True):
        assert np.sum(mask == 0) == draw["kept"] == mask.size - np.sum(mask == 1)
        spectrum = (draw["noise"][0] + 1j * draw["noise"][1]) / frequency.clip(1 / WIDTH) ** 3
        field = np.fft.irfft2(spectrum, SIDES)
        assert field[mask == 0].min(initial=np.inf) > field[mask == 1].max(initial=-np.inf) - 1e-3
    kept = [draw["kept"] / (HEIGHT * WIDTH) for draw in draws]
    np.testing.assert_allclose(np.quantile(kept, [0.25, 0.5, 0.75]), [0.25, 0.5, 0.75], atol=0.1)


def test_gridmix_opens_one_hole_in_each_cell_of_its_box():
    for mask, _, draw in zip(*mixed("gridmix"), strict=True):
        (top, left), (height, width), cell = draw["corner"], draw["size"], draw["cell"]
        assert cell in {-(-width // cells) for cells in range(2, 7)}
        hole = np.clip(int(cell * np.sqrt(1 - draw["lam"])), 1, cell - 1)
        tile = np.pad(np.ones((hole, hole)), (0, cell - hole))
        canvas = np.zeros((100, 100))  # The box may overflow the image.
        canvas[30 + top :, 30 + left :][:height, :width] = np.tile(tile, (30, 30))[:height, :width]
        np.testing.assert_array_equal(mask, canvas[30:, 30:][:HEIGHT, :WIDTH])


def test_saliencymix_centres_each_box_on_that_partners_peak(photos):
    images = photos[:2, :HEIGHT, :WIDTH]
    spots = [np.unravel_index(np.argmax(x), SIDES) for x in jax.jit(jax.vmap(saliency))(images)]
    assert spots[0] != spots[1]
    draws = randms.Draws({"lam": np.float32([0.7, 0.7])}, np.array([1, 0]))
    result, _ = MIXERS["saliencymix"].apply_batch(draws, images, np.eye(2))
    for own, other in ((0, 1), (1, 0)):
        expected = np.where(cutmix_box(spots[other], 0.3)[..., None], images[other], images[own])
        np.testing.assert_allclose(result[own], expected / 255, atol=1e-6)


def test_saliency_is_the_contrast_with_six_surrounds(photos):
    image = photos[0, :, :27, :1]
    grey = image[..., 0].astype(float)
    for _ in range(2):
        binomial = np.outer([1, 2, 1], [1, 2, 1]) / 16
        grey = np.floor(ndimage.convolve(grey, binomial, mode="mirror") + 0.5)
    on, off = np.zeros((2, *grey.shape))
    for y, x in np.ndindex(grey.shape):
        for r in RADII:
            window = grey[max(y - r + 1, 0) : y + r + 1, max(x - r + 1, 0) : x + r + 1]
            contrast = int(grey[y, x] - (window.sum() - grey[y, x]) / (window.size - 1))
            on[y, x] += max(contrast, 0)
            off[y, x] += max(-contrast, 0)
    expected = 255 * on // on.max() + 255 * off // off.max()
    np.testing.assert_allclose(jax.jit(saliency)(image), expected, atol=1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: randms.hmix(ratio=1.5),
        lambda: randms.gmix(alpha=0),
        lambda: randms.fmix(decay=-1),
        lambda: randms.gridmix(cells=(4, 2)),
        lambda: randms.saliencymix(probability=2),
    ],
)
def test_options_out_of_range_are_refused(make):
    with pytest.raises(ValueError, match="must"):
        make()
