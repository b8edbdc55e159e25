"""The README and the manual: their examples run, and their links lead somewhere."""

import logging
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

import wgf
from wgf.frontend import examples
from wgf.frontend.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
BLOCK = re.compile(r"^```(yaml|python|sh|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("configs").symlink_to(ROOT / "configs")
    yield
    logging.getLogger("wgf").setLevel(logging.NOTSET)
    plt.close("all")


def run_yaml(block):
    """A whole experiment becomes experiment.yaml. A part of one is laid over a shipped experiment."""
    keys = YAML(typ="safe").load(block)
    if "domain" in keys:
        Path("experiment.yaml").write_text(block, encoding="utf-8")
        assert wgf.run("experiment.yaml").complete
    else:
        plain = YAML(typ="safe").load(examples.text("bimodal"))
        assert wgf.run(plain | {"energy": {"target": "exp(-x^2)"}, "time": [0.1]} | keys).complete


def run_commands(block):
    """Every `wgf` line but those that need a cluster, which has its own tests."""
    for line in re.findall(r"^(?:\$ )?wgf (.*)", block.replace("\\\n", ""), re.MULTILINE):
        words, _, target = line.partition(" > ")
        if "--scheduler" not in words:
            done = CliRunner().invoke(main, shlex.split(words, comments=True), catch_exceptions=False)
            assert done.exit_code == 0, f"wgf {line}\n{done.output}"
            if target:
                Path(target.split()[0]).write_text(done.stdout, encoding="utf-8")


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if BLOCK.search(text(page))])
def test_the_examples_of_a_page_run_in_order(name, folder):
    names = {}
    for language, block in BLOCK.findall(text(PAGES[name])):
        if language == "python":
            exec(compile(block, name, "exec"), names)
        else:
            (run_yaml if language == "yaml" else run_commands)(block)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_a_file_and_a_heading(name):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\(([^ )]+)\)", BLOCK.sub("", text(PAGES[name])))
    ):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", text(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page_and_the_manual_every_command_and_name():
    assert [name for name in PAGES if f"(docs/{name})" not in text(PAGES["README.md"])] == ["README.md"]
    assert [name for name in main.commands if f"wgf {name}" not in text(PAGES["commands.md"])] == []
    assert [name for name in wgf.__all__ if not re.search(rf"`{name}\b", text(PAGES["python.md"]))] == []
