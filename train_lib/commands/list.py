"""`randms list`."""

import argparse
import functools
import inspect

from randms.train_lib.config import factories, files, override

HEADINGS = {
    "augment": "Methods",
    "objective": "Objectives",
    "model": "Models",
    "train": "Optimisers",
}


def run(arguments: argparse.Namespace) -> None:
    defaults = override({}, {})
    for section, heading in HEADINGS.items():
        kind = factories.KINDS[section]
        common = " ".join(f"{k}={v!r}" for k, v in defaults[section].items() if k != "name")
        note = "" if section == "train" else f". All take {common}"
        print(f"{heading} ({section}.{kind.key}){note}")
        for name, factory in kind.known.items():
            options = factories.parameters(factory, (*kind.supplied, "card")).values()
            documented = factory.func if isinstance(factory, functools.partial) else factory
            _entry(name, inspect.getdoc(documented), [f"{p.name}={p.default!r}" for p in options])
        print()
    print("Configs (--config)")
    for name, description in files.shipped().items():
        _entry(name, description, [])


def _entry(name: str, description: str | None, options: list[str]) -> None:
    print(f"  {name:<24}{(description or '').partition(chr(10))[0]}")
    if options:
        print(f"  {'':<26}{' '.join(options)}")
