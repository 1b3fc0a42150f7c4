"""RandMSAugment against Algorithm 2, restated in NumPy and Pillow."""

import jax
import numpy as np
import pytest

import randms
from tests.pillow_ops import pillow_policy

KEY = jax.random.key(0)
FT_IP, FT_RP, IP_RP = range(3)


def interp(x1, x2, weight_of_x1):
    return tuple(weight_of_x1 * a + (1 - weight_of_x1) * b for a, b in zip(x1, x2, strict=True))


def paste(x1, x2, draw):
    side = len(x2[0])
    size = int(draw["scale"] * side)
    y, x = np.clip(draw["centre"] - size // 2, 0, side - size)
    nearest = (2 * np.arange(size) + 1) * side // (2 * size)
    image, area = x2[0].astype(float), size**2 / side**2
    image[y : y + size, x : x + size] = x1[0][nearest][:, nearest]
    return image, area * x1[1] + (1 - area) * x2[1]


def xform(x, draw):
    return pillow_policy(x[0], draw), x[1]


def algorithm_2(x1, x2, draw):
    choice = int(draw["choice"])
    draw = draw["parts"][choice]
    if choice == FT_IP:
        return interp(xform(x1, draw[0]), xform(x2, draw[0]), draw[1]["lam"])
    if choice == FT_RP:
        coins = randms.row(draw[0], 0), randms.row(draw[0], 1)
        r1, r2 = (
            xform(x, c["parts"][1]) if c["choice"] else x
            for x, c in zip((x1, x2), coins, strict=True)
        )
        return paste(r1, r2, draw[1])
    mixed = interp(x1, x2, draw["interp"]["lam"])
    if draw["paste"]["scale"] > 0.5:
        return paste(mixed, x2, draw["paste"])
    return paste(x1, mixed, draw["paste"])


@pytest.fixture(scope="module")
def batch(photos):
    images, labels = np.tile(photos, (4, 1, 1, 1)), np.eye(256, dtype=np.float32)
    augment = randms.randmsaugment()
    draws = jax.device_get(augment.draw_batch(KEY, images.shape))
    paths = [augment.apply_batch(draws, images, labels, vectorize=v) for v in (False, True)]
    return images, labels, draws, *jax.device_get(paths)


@pytest.mark.parametrize("branch", [FT_IP, FT_RP, IP_RP])
def test_each_branch_does_what_the_paper_says(batch, branch):
    images, labels, draws, (out, mixed_labels), _ = batch
    close = []
    for i in np.flatnonzero(draws.params["choice"] == branch):
        x1, x2 = ((images[j], labels[j]) for j in (i, draws.partner[i]))
        image, label = algorithm_2(x1, x2, randms.row(draws.params, i))
        np.testing.assert_allclose(mixed_labels[i], label, atol=1e-6)
        close.append(np.mean(np.abs(out[i] * 255 - image) < (1e-3 if branch == IP_RP else 1.001)))
    assert len(close) > 60
    assert np.mean(close) >= (1 if branch == IP_RP else 0.998)


def test_the_cpu_and_accelerator_paths_agree(batch):
    *_, looped, batched = batch
    for a, b in zip(looped, batched, strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=2e-7)  # A fused multiply-add's last bit.


@pytest.mark.parametrize(
    ("augment", "shares"),
    [
        (randms.randmsaugment(), [1 / 3] * 3),
        (randms.randmsaugment(weights=(1, 0, 1)), [0.5, 0, 0.5]),
        (randms.randmsaugment_minus(), [0.5, 0.5, 0]),
    ],
)
def test_branches_are_drawn_at_their_rates(augment, shares):
    choices = jax.jit(lambda key: augment.draw_batch(key, (30_000, 8, 8, 3)).params["choice"])(KEY)
    found = np.bincount(choices, minlength=3) / 30_000
    np.testing.assert_allclose(found, shares, atol=0.01)
    assert (found == 0).tolist() == [share == 0 for share in shares]


def test_ft_rp_tosses_two_fair_coins_and_draws_ops_apart():
    coins, pasted = randms.ft_rp().draw_batch(KEY, (8000, 8, 8, 3)).params
    both = 2 * coins["choice"][:, 0] + coins["choice"][:, 1]
    np.testing.assert_allclose(np.bincount(both) / 8000, 0.25, atol=0.02)
    first_ops = coins["parts"][1]["op"][..., 0]
    assert abs((first_ops[:, 0] == first_ops[:, 1]).mean() - 1 / 14) < 0.015
    np.testing.assert_allclose(
        [pasted["scale"].min(), pasted["scale"].max()], [0.2, 0.8], atol=0.01
    )


def test_the_alternate_form_places_the_interpolation_by_coins():
    images = np.random.default_rng(0).integers(256, size=(64, 16, 16, 3), dtype="u1")
    augment, labels = randms.ip_rp(alternate=True), np.eye(64)
    draws = jax.device_get(augment.draw_batch(KEY, images.shape))
    out, out_labels = jax.device_get(augment.apply_batch(draws, images, labels))
    assert len({*map(tuple, draws.params["coins"])}) == 4
    for i, j in enumerate(draws.partner):
        draw, x1, x2 = randms.row(draws.params, i), (images[i], labels[i]), (images[j], labels[j])
        mixed = interp(x1, x2, draw["interp"]["lam"])
        patch, background = draw["coins"]
        image, label = paste(mixed if patch else x1, mixed if background else x2, draw["paste"])
        np.testing.assert_allclose(out[i] * 255, image, atol=1e-3)
        np.testing.assert_allclose(out_labels[i], label, atol=1e-6)


def test_per_step_shares_the_mixing_and_nothing_else():
    augment = randms.per_step(randms.randmsaugment())
    steps = [augment.draw_batch(jax.random.key(i), (32, 32, 32, 3)).params for i in range(12)]
    assert {int(step["choice"][0]) for step in steps} == {0, 1, 2}

    def kinds(x):
        return len(np.unique(x, axis=0))

    (ops, lam), (coins, pasted), last = steps[0]["parts"]
    shared = [
        steps[0]["choice"],
        lam["lam"],
        pasted["scale"],
        last["interp"]["lam"],
        last["paste"]["scale"],
    ]
    assert [kinds(x) for x in shared] == [1] * 5
    assert all(kinds(x) > 1 for x in (ops["op"], ops["value"], coins["choice"], pasted["centre"]))
