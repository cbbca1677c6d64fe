"""Markdown, rendered a block at a time as HTML, so that its text keeps its line numbers."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

from qa_zoo.documents.blocks import Block, Document
from qa_zoo.documents.formats.html import VOID, Parser
from qa_zoo.documents.formats.plain import as_text

_FRONT_MATTER = re.compile(r"---[ \t]*\n(\w[\w-]*:.*?\n)---[ \t]*$", re.DOTALL | re.MULTILINE)
_TITLE = re.compile("^title:(.*)", re.MULTILINE)
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)")


def read(content: bytes) -> Document:
    text, fields = as_text(content), ""
    if front := _FRONT_MATTER.match(text):
        text, fields = "\n" * front[0].count("\n") + text[front.end() :], front[1]
    markdown = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser, line = Parser(), 1
    for token in markdown.parse(text):
        if token.map:
            line = token.map[0] + 1 + (token.type == "fence")
        _keep_placeholders(token.children or [])
        html = markdown.renderer.render([token], markdown.options, {})
        parser.add(html, line)
    document = parser.document()
    if fields:
        lines = enumerate(fields.splitlines(keepends=True), 2)
        document.blocks = [Block.of((text, number) for number, text in lines), *document.blocks]
        document.title = title[1].strip(" \"'") if (title := _TITLE.search(fields)) else ""
    return document


def _keep_placeholders(tokens: list[Token]) -> None:
    """In "run <command>" or "the <title> tag", what looks like a tag is never closed: it's text."""
    tags = [(t, tag) for t in tokens if t.type == "html_inline" and (tag := _TAG.match(t.content))]
    closed = VOID | {tag[2].lower() for _, tag in tags if tag[1]}
    for token, tag in tags:
        if tag[2].lower() not in closed and not re.search("=|/>", token.content):
            token.type = "text"
