"""The docs' Python runs, their commands parse, and their links lead somewhere."""

import re
import shlex
import sys
import types

import pytest

from randms.train_lib.commands.arguments import request_from
from randms.train_lib.commands.cli import parse
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pytestmark = [pytest.mark.slow, pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)]


def blocks(page, language):
    found = re.findall(rf"(<!-- not run: .+ -->\n)?```{language}\n((?s:.*?))```", page.read_text())
    return [code for excuse, code in found if not excuse]


def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", module := types.ModuleType("page"))
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), vars(module))


def test_commands_are_understood(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if call := re.search(r"(?:^|\s)(?:randms|python main\.py) ([^|>]*)", line):
            _, arguments = parse(shlex.split(re.sub(r"\$\w+", "0", call[1]), comments=True))
            users_own = any(
                ":" in str(value) for value in vars(arguments).get("overrides", {}).values()
            )
            if "config" in arguments and not users_own:
                request_from(arguments)


def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
