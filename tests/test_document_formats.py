"""Files as people save them, into the passages that a reader is given."""

import gzip
import io
import sys
import zipfile

import docx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st

from qa_zoo import InputError
from qa_zoo.documents import formats
from qa_zoo.documents.blocks import Block, Document
from qa_zoo.documents.formats.wrapping import Joiner
from qa_zoo.documents.passages import MOST, cut, sentence_around

ROWS = "Model: Tern; Weight: 3 kg; Colour: red\n\nModel: Skua; Weight: 5 kg; Colour: grey"
BODY = "<tr><td>Tern<td>3 kg<td>red<tr><td>Skua<td>5 kg<td>grey"
TABLE = [["Model", "Weight", "Colour"], ["Tern", "3 kg", "red"], ["Skua", "5 kg", "grey"]]


@pytest.fixture
def passages(tmp_path):
    def passages(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(cut(formats.read_document(tmp_path / name)))

    return passages


def text_of(passages):
    return "\n\n".join(passage.body.text for passage in passages)


def where(passages, words):
    """The line or page of some words, and the headings above them."""
    [found] = [passage for passage in passages if words in passage.body.text]
    return found.body.place(found.body.text.index(words)), *found.headings


def pdf(*pages):
    """Each page is a list of (x, y, text) or (x, y, text, size), in points from the top left."""
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with PdfPages(content := io.BytesIO()) as file:
        for page in pages:
            figure = Figure((8, 10))
            for x, y, text, *size in page:
                figure.text(x / 576, 1 - y / 720, text, size=size[0] if size else 10)
            file.savefig(figure)
    return content.getvalue()


def saved(document):
    document.save(content := io.BytesIO())
    return content.getvalue()


NOTES = """Mill notes
==========

1. Upkeep

The wheel is greased every spring by the miller, who keeps the docu-
mentation for it in the loft above the sluice gate, beside the spare
Paddles and the ladder.

Owner: Zoë Brandt
Phone: 555 0141

1.1. Stones

2. Grant of Use. Anyone may grind here.

Model  Weight  Colour
-----  ------  ------
Tern   3 kg    red
Skua   5 kg    grey
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README", NOTES),
        ("notes.TXT", "\ufeff" + NOTES.replace("\n", "\r\n")),
        ("Mill-2.0", NOTES.replace("\n", "\r")),
        ("log.txt", NOTES.replace("wheel", "\x1b[1;32mw\bwheel\x1b[0m").replace("who", "_\bwho")),
        ("notes.txt.gz", gzip.compress(NOTES.replace("miller", "mil\u00adler").encode(), mtime=0)),
    ],
    ids=["plain", "windows", "old mac", "from a terminal", "gzipped"],
)
def test_plain_text_is_unwrapped_and_keeps_its_lines_and_headings(passages, name, content):
    found = passages(name, content)
    assert formats.format_of(name) == "plain" and found[0].title == "Mill notes"
    assert "the miller, who keeps the documentation for it" in text_of(found)
    assert "spare Paddles and the ladder.\n\nOwner: Zoë Brandt\nPhone: 555 0141" in text_of(found)
    assert where(found, "Paddles") == (8, "Mill notes", "1. Upkeep")
    assert where(found, "Anyone") == (15, "Mill notes", "2. Grant of Use.")
    assert text_of(found).endswith(ROWS)


def test_a_boxed_table_and_a_typed_table_of_contents(passages):
    rule = "+-------+--------+--------+\n"
    lines = ["| Model | Weight | Colour |", "| Tern | 3 | red |\n| | kg | |", "|Skua|5 kg|grey|"]
    contents = "1.1. Sizes\n1.2. Prices\n\n1.1. Sizes\n\n"
    content = contents + rule + "".join(f"{line}\n{rule}" for line in lines) + "\n1.2. Prices"
    assert text_of(passages("a.txt", content)) == f"1.1. Sizes\n\n{ROWS}\n\n1.2. Prices"


def test_html_is_what_a_browser_shows(passages):
    found = passages(
        "page.html",
        """<html><head><title>The mill &amp; us</title><style>p { color: red }</style>
        <script>document.write("<p>scripted</p>")</script></head>
        <nav><a href="/">Home</a></nav><ul><li><a href="#up">Upkeep</a><li hidden>secret<li>Oil</ul>
        <h2 id=up>Upkeep<a href="#up">¶</a></h2><!-- remark -->
        <p>Ask <B CLASS="name">Zo&euml;</B> at <a href="https://example.org/x">the
        desk</a>,<br>not&nbsp;here<img src=x.png><p style="display: none">unseen
        <dl><dt>--fast<dd>Skips the checks.</dl><pre>a &lt; b
        c</pre><p>Last <b>words<a href="never closed""",
    )
    assert text_of(found) == (
        "Oil\n\nUpkeep\n\nAsk Zoë at the desk,\nnot here\n\n"
        "--fast: Skips the checks.\n\na < b\nc\n\nLast words"
    )
    assert where(found, "desk") == (6, "Upkeep") and found[0].title == "The mill & us"


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            f"<tr><th>Model<th>Weight<th>Colour{BODY}",
            ROWS,
        ),
        (
            f"<tr><td>Model<td>Weight<td>Colour{BODY}",
            ROWS,
        ),
        ("<tr><th>Born<td>1901<tr><th>Died<td>1980", "Born: 1901\n\nDied: 1980"),
        (
            "<thead><tr><th rowspan=2>Town<th colspan=2>Rain<tr><th>May<th>June</thead>"
            "<tr><td rowspan=2>Orla<td>4<td><tr><td><td>7",
            "Town: Orla; Rain May: 4\n\nTown: Orla; Rain June: 7",
        ),
        ("<tr><td><h1>Mill</h1><p>Old.<td><table><tr><td>A<td>b</table>", "Mill\n\nOld.\n\nA: b"),
    ],
    ids=["headings", "unmarked headings", "row headings", "merged cells", "layout"],
)
def test_a_row_is_read_with_its_headings(passages, table, expected):
    assert text_of(passages("t.html", f"<table>{table}</table>")) == expected


def test_markdown_loses_its_markup_and_keeps_its_lines(passages):
    found = passages(
        "guide.md",
        "---\ntitle: The guide\n---\n# Set **up**\n\nSee [the site](https://example.org/x) and\n"
        "run `mill <title>` or mill <title>. <script>var x</script>\n\n<!-- remark -->\n\n"
        "## Sizes\n```sh\nfirst\nsecond\n```\n\n| Model | Weight | Colour |\n|-|-|-|\n"
        "| Tern | 3 kg | red |\n| Skua | 5 kg | grey |\n",
    )
    assert text_of(found) == (
        "title: The guide\n\nSet up\n\nSee the site and run mill <title> or mill <title>.\n\n"
        f"Sizes\n\nfirst\nsecond\n\n{ROWS}"
    )
    assert found[0].title == "The guide" and where(found, "run mill") == (7, "Set up")
    assert where(found, "second") == (14, "Set up", "Sizes") and where(found, "Skua")[0] == 20


def test_a_pdf_s_lines_become_paragraphs_again(passages):
    def page(number, *lines):
        return [(60, 30, "Mill handbook", 8), *lines, (280, 700, f"Page {number}", 8)]

    cells = [(60 + 90 * i, 140 + 14 * j, c) for j, r in enumerate(TABLE) for i, c in enumerate(r)]
    found = passages(
        "manual.pdf",
        pdf(
            page(
                1,
                (60, 80, "Mill handbook", 20),
                (60, 120, "Upkeep", 14),
                (60, 140, "The well-known miller greases the wheel and keeps the docu-"),
                (60, 152, "mentation in the \ufb01rst loft, as is the old custom of the well-"),
                (60, 164, "known millers of the valley, who all learned the trade from"),
            ),
            page(2, (60, 80, "Zoë Brandt."), (60, 120, "Sizes", 14), *cells),
        ),
    )
    assert text_of(found) == (
        "Mill handbook\n\nUpkeep\n\nThe well-known miller greases the wheel and keeps the "
        "documentation in the first loft, as is the old custom of the well-known millers of the "
        f"valley, who all learned the trade from Zoë Brandt.\n\nSizes\n\n{ROWS}"
    )
    assert where(found, "loft") == (1, "Mill handbook", "Upkeep") and where(found, "Zoë")[0] == 2


@pytest.mark.parametrize(
    ("line", "following", "joined"),
    [
        ("the docu-", "ment is", "the document is"),
        ("the water-", "wheel", "the water-wheel"),  # both are words of the document
        ("the mill-", "pond", "the millpond"),  # and so is this
        ("Anglo-", "Saxon", "Anglo-Saxon"),
        ("WAR-", "RANTY", "WARRANTY"),
        ("1990-", "1995", "1990-1995"),
        ("state-of-", "the-art", "state-of-the-art"),
        ("pre-", "and post-war", "pre- and post-war"),
        ("a dash -", "then", "a dash - then"),
        ("in /etc/", "mill.conf", "in /etc/mill.conf"),
        ("in /etc/", "and more", "in /etc/ and more"),
    ],
)
def test_joining_lines(line, following, joined):
    joiner = Joiner(f"water wheel mill pond millpond\n{line}\n{following}")
    assert joiner.continued(line, following) + following == joined


def test_a_word_file_in_order_with_changes_accepted(passages):
    document = docx.Document()
    document.add_heading("Mill handbook", 0)
    document.add_heading("Sizes", 1)
    table = document.add_table(3, 3)
    for row, texts in zip(table.rows, TABLE, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    paragraph = document.add_paragraph("It costs ")._p
    for change in (
        "<w:del {}><w:r><w:delText>9</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>12</w:t></w:r></w:ins>",
        "<w:hyperlink {}><w:r><w:tab/><w:t>euros.</w:t></w:r></w:hyperlink>",
    ):
        paragraph.append(parse_xml(change.format(nsdecls("w"))))
    found = passages("a.docx", saved(document))
    assert text_of(found) == f"Mill handbook\n\nSizes\n\n{ROWS}\n\nIt costs 12 euros."
    assert where(found, "euros") == (12, "Mill handbook", "Sizes") and found[0].unit == "paragraph"

    paragraph.insert(0, parse_xml(f"<w:r {nsdecls('w')}><w:lastRenderedPageBreak/></w:r>"))
    found = passages("a.docx", saved(document))
    assert (where(found, "Skua")[0], where(found, "euros")[0], found[0].unit) == (1, 2, "page")


def test_a_word_file_s_footnote_follows_its_paragraph(passages):
    document, names = docx.Document(), nsdecls("w")
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>Before tax.</w:t></w:r></w:p></w:footnote>'
    notes = f"<w:footnotes {names}>{note}</w:footnotes>".encode()
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, notes)
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    mark = parse_xml(f'<w:r {names}><w:footnoteReference w:id="2"/></w:r>')
    document.add_paragraph("It costs 12 euros.")._p.append(mark)
    document.add_paragraph("Pay soon.")
    found = passages("a.docx", saved(document))
    assert text_of(found) == "It costs 12 euros.\n\nBefore tax.\n\nPay soon."


def encrypted_pdf():
    key = b"<" + b"ab" * 32 + b">"
    lock = b"/Encrypt <</Filter/Standard/V 1/R 2/P -4/O %s/U %s>> /ID [<00><00>] /Root" % (key, key)
    return pdf([(60, 80, "Secret")]).replace(b"/Root", lock)


def word_bomb():
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" ")
        archive.infolist()[0].file_size = 2**30
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.txt", bytes, "is empty"),
        ("a.txt", lambda: bytes(range(256)), "not UTF-8"),
        ("a.html", lambda: "text".encode("utf-16-le"), "NUL bytes"),
        ("a.md.gz", lambda: gzip.compress(b"a" * (formats.MAX_TEXT_BYTES + 1), 1), "of 32 MiB"),
        ("a.pdf", lambda: pdf([]), "scanned"),
        ("a.pdf", encrypted_pdf, "is encrypted"),
        ("a.pdf", lambda: b"%PDF-1.4 and no more", "is damaged"),
        ("a.docx", lambda: saved(docx.Document())[:2000], "is damaged"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0 and so on", "is encrypted"),
        ("a.docx", word_bomb, "unpacks to more than"),
        ("a.odt", lambda: b"PK", "save it as PDF"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(passages, name, make, cause):
    with pytest.raises(InputError, match=cause):
        passages(name, make())


def test_a_missing_extra_says_what_to_install(passages, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    monkeypatch.delitem(sys.modules, "qa_zoo.documents.formats.pdf", raising=False)
    with pytest.raises(InputError, match=r"pip install pypdfium2$"):
        passages("a.pdf", b"%PDF-")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.text("ab Z.\n:", min_size=1, max_size=9), st.integers(1, 700))))
def test_cutting_loses_nothing_and_keeps_each_character_s_line(pieces):
    lines = [(text * times, number) for number, (text, times) in enumerate(pieces[:6])]
    found = list(cut(Document([Block.of(lines[:3]), Block.of(lines[3:])])))
    kept = [(c, p.body.place(i)) for p in found for i, c in enumerate(p.body.text) if c.strip()]
    assert kept == [(c, number) for text, number in lines for c in text if c.strip()]
    assert all(0 < len(passage.body.text) <= MOST + 10 for passage in found)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.sampled_from(["plain", "html", "markdown"]),
    st.lists(
        st.sampled_from(
            [
                *(
                    "<table>",
                    "</table>",
                    "<tr>",
                    "<td colspan=2>",
                    "<th rowspan=3>",
                    "<h1>",
                    "<dt>",
                ),
                *(
                    "<br>",
                    "<pre>",
                    "\n",
                    "\n\n",
                    "  ",
                    "\u00ad",
                    "\x0c",
                    "---",
                    "|",
                    "# ",
                    "/",
                    "-",
                ),
                *("1. A", "Word", "a line that is long enough to be wrapped", "\u2028", "."),
            ]
        ),
        max_size=25,
    ),
)
def test_any_text_gives_passages_with_places(name, parts):
    module = __import__(f"qa_zoo.documents.formats.{name}", fromlist=["read"])
    for passage in cut(module.read("".join(parts).encode())):
        assert passage.body.text.strip() and passage.body.place(0) >= 1


def test_the_sentence_around_a_span():
    text = "Title\n\nIt opened in 1990. Dr. J. Varga ran it, e.g. on Sundays. Then it shut."
    start, end = sentence_around(text, text.index("Varga"), text.index(" ran"))
    assert text[start:end] == "Dr. J. Varga ran it, e.g. on Sundays."


def test_pages_without_text_are_counted(tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf([(60, 80, "Cover")], [], []))
    [warning] = formats.read_document(tmp_path / "a.pdf").warnings
    assert warning == "has no text on 2 of its 3 pages, which may be scans"
