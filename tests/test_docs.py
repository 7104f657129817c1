"""The manual's commands, links and examples stay true to the product."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from fmsd.cli.app import app
from fmsd.cli.reference import reference
from fmsd.nas.blocks.plugins import load_plugins
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.grid import load_grids
from fmsd.search_spaces.recipe import Recipe, read_changes
from fmsd.search_spaces.space import Space

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
GROUP = get_command(app)


def commands_in(text):
    """Those in shell blocks, and those in running text that have an option."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", " ")
    inline = re.findall(r"`(fmsd [a-z][^`]* --[^`]*)`", text)
    return [" ".join(line.split()) for line in re.findall(r"(?m)^fmsd .*", blocks) + inline]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def check_parses(line):
    shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
    Path("line-pc.json").touch()
    Path("new-images").touch()
    _, name, *arguments = shlex.split(line, comments=True)
    given = GROUP.commands[name].make_context(name, arguments).params
    load_plugins(given.get("plugin_files"))
    loaders = {
        "name": Candidate.parse,
        "space_name": lambda name: name == "auto" or Space.load(name),
        "recipe": Recipe.load,
        "changes": read_changes,
        "target": lambda target: load_grids(target, given["added"] or ()),
    }
    for option, load in loaders.items():
        if given.get(option) and not re.fullmatch("[A-Z]+", str(given[option])):  # a placeholder
            load(given[option])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_parse_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for line in commands_in(text):
        check_parses(line)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


@pytest.mark.parametrize("command", [GROUP, *GROUP.commands.values()], ids=lambda each: each.name)
def test_every_help_has_an_example_that_parses(command):
    assert command.epilog.startswith("Example: fmsd ")
    check_parses(command.epilog.removeprefix("Example: "))


@pytest.mark.parametrize(
    "line", ["fmsd pareto --againts fps", "fmsd ablate fmsd-module", "fmsd train x --set epoch=1"]
)
def test_an_outdated_command_would_be_caught(line):
    (found,) = commands_in(f"Try:\n```sh\n{line}\n```")
    with pytest.raises(Exception, match=r"No such option|Unknown"):
        check_parses(found)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_the_command_reference_is_current():
    written = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert written == reference(), "Run 'make docs'."
