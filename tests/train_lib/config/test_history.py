"""`first_options.json` has each section's and factory's options as it was first released."""

import json
from pathlib import Path

from randms.train_lib import data
from randms.train_lib.config import Request, factories, history, load_config
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.sweeps.points import Point


def test_every_option_is_a_first_one_or_says_what_runs_did_without_it():
    first = json.loads(Path(__file__).with_name("first_options.json").read_text())
    now = {"data": factories.parameters(data.load, ("listings",))}
    for section, kind in factories.KINDS.items():
        now[section] = Request.model_fields[section].annotation.model_fields
        for name, factory in kind.known.items():
            now[f"{section}[{name}]"] = factories.parameters(factory, kind.supplied)
    assert now.keys() == first.keys(), "List a new factory in first_options.json."
    later = {f"{owner}.{name}" for owner in now for name in now[owner] if name not in first[owner]}
    assert later == history.ADDED.keys(), "List a new option in config/history.py's ADDED."


def test_settings_keep_the_folder_names_that_version_1_gave_them():
    paper = load_config("randmsaugment_table4")
    assert Point.of(paper, {}).name == "randmsaugment-e0c4feff-seed0"
    assert history.digest(ask(load_config("default"))).startswith("966adb")


def test_whatever_changes_a_run_changes_its_name():
    changes = [{}, {"train.clip": 1}, {"data.fit": "crop"}, {"train.balance": False}]
    changes += [{"augment.flip": True}, {"augment.fill": (0.5,)}, {"augment.exclude": ()}]
    own = {"data": {"source": __file__}, "augment": {"name": "cutout"}}
    assert len({Point.of(own, change).name for change in changes}) == len(changes)


def test_a_run_that_lacks_an_option_has_what_it_had_and_keeps_its_name(monkeypatch):
    settings = ask({"augment": {"name": "cutmix", "then": ["cutmix"]}})
    stored = settings.model_dump(mode="json")
    del stored["augment"]["probability"], stored["augment"]["then"][0]["probability"]
    name = history.digest(Request.model_validate(stored))

    monkeypatch.setitem(history.ADDED, "augment[cutmix].probability", 1.0)
    assert Request.model_validate(history.upgrade(stored)).fields() == settings.fields()
    assert history.digest(settings) == name
    monkeypatch.setitem(history.ADDED, "augment[cutmix].probability", 0.5)  # A new default.
    assert Request.model_validate(history.upgrade(stored)).augment.options["probability"] == 0.5
    assert history.digest(settings) != name
