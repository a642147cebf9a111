"""The docs say what the code does."""

import re
import shlex
from dataclasses import fields

import pytest

from docs.generate import DOCS, PAGES, up_to_date
from reflection_guard.hosts.host import Host
from tests.support import ROOT


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_reference_is_up_to_date(page):
    assert (DOCS / page).read_text("utf-8") == up_to_date(page), "Run `make docs`."


def test_the_walkthrough_shows_what_the_commands_print(user):
    page = (DOCS / "start/walkthrough.md").read_text("utf-8")
    user.file("turn.jsonl", re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    steps = re.findall(r"```console\n\$ (?:echo '(.*)' \| )?reflection-guard (.*)\n((?:.*\n)*?)```", page)
    assert len(steps) == page.count("```console")
    for stdin, arguments, shown in steps:
        assert user.run(*shlex.split(arguments), stdin=stdin).stdout.strip() == shown.strip()


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_leads_to_its_file_and_heading():
    pages = [*ROOT.glob("*.md"), ROOT / "training/README.md", *DOCS.rglob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([\w./#-]+)\)", page.read_text("utf-8"))]
    assert links and [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in DOCS.rglob("*.md") if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_recipe_for_a_host_names_every_field_of_a_descriptor():
    page = (DOCS / "develop/architecture.md").read_text("utf-8")
    assert [field.name for field in fields(Host) if f"`{field.name}`" not in page] == []
