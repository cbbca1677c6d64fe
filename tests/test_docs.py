"""The docs' tables and links against the code."""

import re

import pytest
from helpers import ROOT

from qa_zoo import Config
from qa_zoo.cli import COMMANDS
from qa_zoo.config.presets import PRESETS
from qa_zoo.config.settings import SETTINGS, settings_in

DOCS = ROOT / "docs"


def test_flags_page_lists_every_flag():
    page = (DOCS / "flags.md").read_text()
    for name in SETTINGS.keys() - settings_in("derived"):
        assert re.search(rf"`--{name}[`=]", page), name
    for command in COMMANDS:
        assert f"qa-zoo {command}" in page


def test_models_page_describes_the_presets():
    page = (DOCS / "models.md").read_text()
    for name in PRESETS:
        c = Config(name)
        row = f"| {c.cell} | {c.layers} | {c.attention} | {c.self_attention} | {c.output_layer} |"
        assert re.search(rf"^\| `{name}` \|.*{re.escape(row)}$", page, re.M), name


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings}


def broken_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield name, anchor


@pytest.mark.parametrize(
    "page",
    sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md"), *ROOT.glob("results/*.md")]),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_to_files_and_headings(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "a.md").write_text(
        "# What `b_c` adds, v1.1\n```sh\n# a comment\n```\n"
        "[1](#what-b_c-adds-v11) [2](a.md) [3](a.md#a-comment) [4](b.md)"
    )
    assert list(broken_links(tmp_path / "a.md")) == [("a.md", "a-comment"), ("b.md", "")]
