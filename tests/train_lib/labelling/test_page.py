"""The server's guards, and the whole loop in a real browser."""

import io
import os
import shutil
import subprocess

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from randms.train_lib import data
from randms.train_lib.labelling.server import Labeller, add_one_time_address, create_app
from tests import tiny
from tests.train_lib.labelling.conftest import COLOURS

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def app(begin, pile):
    return create_app(Labeller(begin(), pile, []), "token")


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/token/api/state", {}, 200),
        ("/token/api/state", {"Host": "127.0.0.1:81", "Origin": "http://127.0.0.1:81"}, 200),
        ("/other/api/state", {}, 404),
        ("/api/state", {}, 404),
        ("/token/api/state", {"Host": "example.invalid"}, 400),
        ("/token/api/state", {"Origin": "http://localhost:81"}, 403),
        ("/token/api/state", {"Origin": "null"}, 403),
        ("/token/api/act", {}, 400),
    ],
)
def test_it_answers_only_its_own_page(app, path, headers, status):
    assert app.test_client().post(path, json={}, headers=headers).status_code == status


def test_it_serves_pixels_by_number_and_no_other_file(app):
    client = app.test_client()
    assert Image.open(io.BytesIO(client.get("/token/photo/89/large").data)).format == "JPEG"
    for path in ("/", "/token/photo/90/small", "/token/../server.py", "/token/%2e%2e/server.py"):
        assert client.get(path).status_code == 404


def test_the_browsers_address_works_once(app):
    path = add_one_time_address(app, "token")
    first, second = (app.test_client().get(path) for _ in "ab")
    assert (first.location, second.status_code) == ("/token/", 404)


def test_from_a_pile_to_a_model_by_keyboard(pile, vit):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    (pile / "red 0.png").rename(pile / f"red {MARKUP}.png")
    flags = "--no-browser", f"--config.model.weights={vit}", "--config.data.image_size=8"
    server = tiny.launch("label", pile, *flags, cwd=pile.parent, stderr=subprocess.DEVNULL)
    with server, sync_playwright() as playwright:
        try:
            browser, address = (
                playwright.chromium.launch(executable_path=chromium),
                server.stdout.readline(),
            )
            page, other = (browser.new_page() for _ in "ab")
            faults = []
            page.on("pageerror", faults.append), page.on("dialog", faults.append)
            page.on("request", lambda r: r.url.startswith(address.strip()) or faults.append(r.url))
            expect.set_options(timeout=200_000)
            for tab in (page, other):
                tab.goto(address)
            label_and_train(page)
            expect(other.locator("#counts")).to_have_text(page.inner_text("#counts"))
            shown = int(page.inner_text("#counts").split()[0])
            server.kill()
            expect(page.locator("#messages")).to_contain_text("The server has stopped")
        finally:
            server.kill()
    dataset = data.load(str(pile.parent / "labels.csv"))
    labelled = dataset.labelled()
    assert len(labelled) == shown > 30 and not faults
    for name, label in zip(labelled.names, labelled.labels, strict=True):
        assert name.startswith(f"pile/{dataset.class_names[label]} ")


def label_and_train(page):
    keys = page.keyboard
    expect(page.locator(".tile")).to_have_count(12)
    keys.type(f"ared\ngreen\n{MARKUP}\n\n")
    expect(page.locator("#classes span")).to_have_text(["red", "green", MARKUP])
    page.get_by_label(f"Rename or merge {MARKUP}").press("Enter")
    keys.type("blue\n")
    expect(page.locator("#classes span")).to_have_text(COLOURS)

    def press(key, count):
        keys.press(key)
        expect(page.locator("#counts")).to_contain_text(f"{count} of 90")
        expect(page.locator(".saving")).to_have_count(0)

    press("1", 1), press("u", 0)
    page.reload()  # Nothing is lost with the tab.
    expect(page.locator(".tile")).to_have_count(12)
    for count in range(1, 21):
        colour = page.get_attribute(".tile.current", "title").split()[0]
        press(str(COLOURS.index(colour) + 1), count)
    expect(page.locator("#accuracy")).to_contain_text("95% interval")

    keys.press("o")
    expect(page.locator("#large")).to_be_visible()
    keys.press("Escape")
    page.locator(".tile", has_text="?").first.get_by_label("Open at full size").dispatch_event(
        "click"
    )
    keys.press("h")
    expect(page.locator("#heatmap")).to_have_js_property("naturalWidth", 448)
    keys.press("m")
    expect(page.locator(".tile")).to_have_count(32)

    keys.press("p")
    expect(page.locator("#confirm")).to_contain_text("as red")
    page.wait_for_function(
        "() => [...document.querySelectorAll('.tile img')].every((x) => x.complete)"
    )
    keys.press(" ")
    for tile in page.locator(".tile:not(.current):not([title^=red])").all()[::-1]:
        tile.click()
    press("Enter", 20 + page.locator(".tile[aria-selected=false]").count())

    keys.press("t")
    expect(page.locator("#train-title")).to_have_text("The model is ready")
    expect(page.locator("#train-commands")).to_contain_text("randms predict --workdir=")
