"""An article as a PDF for benchmarks/documents.py, with what makes PDFs hard to read back: lines
and paragraphs broken across pages, words hyphenated, a running head and page numbers."""

WIDTH, LINES_A_PAGE = 80, 48
# Each two-byte code is its own UTF-16 unit. No font is embedded, as nobody looks at these pages.
TO_UNICODE = "begincmap 1 begincodespacerange <0000> <FFFF> endcodespacerange {} endcmap"
FONT = (
    "<</Type/Font/Subtype/Type0/BaseFont/Courier/Encoding/Identity-H/ToUnicode 4 0 R"
    "/DescendantFonts[<</Type/Font/Subtype/CIDFontType2/BaseFont/Courier/DW 600"
    "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>>>]>>"
)


def article_pdf(title, paragraphs):
    lines = [(title, 18), ("", 10)]
    lines += [(line, 10) for paragraph in paragraphs for line in [*wrapped(paragraph), ""]]
    blocks = {ord(character) >> 8 for text, _ in lines for character in text}
    ranges = (f"1 beginbfrange <{b:02X}00> <{b:02X}FF> <{b:02X}00> endbfrange" for b in blocks)
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "",
        FONT,
        stream(TO_UNICODE.format(" ".join(ranges))),
    ]
    pages = []
    for number, first in enumerate(range(0, len(lines), LINES_A_PAGE), 1):
        shown = [show(title, 8, 760), show(f"Page {number}", 8, 40)]
        for row, (text, size) in enumerate(lines[first : first + LINES_A_PAGE]):
            shown.insert(-1, show(text, size, 720 - 13 * row))
        objects.append(stream("\n".join(shown)))
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects)} 0 R"
            "/Resources<</Font<</F 3 0 R>>>>>>"
        )
        pages.append(f"{len(objects)} 0 R")
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{' '.join(pages)}]>>"
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + trailer).encode()


def wrapped(paragraph):
    line = ""
    for word in paragraph.split():
        room = max(WIDTH - len(line) - 1, 0)
        if len(word) > room + 1:
            cut = word.rfind("-", 0, room) + 1
            if cut:
                line, word = line + word[:cut], word[cut:]
            elif (cut := min(room, len(word) - 3)) >= 3 and word[: cut + 2].isalpha():
                line, word = f"{line}{word[:cut]}-", word[cut:]
            yield line.rstrip()
            line = ""
        line += word + " "
    yield line.rstrip()


def show(text, size, y):
    return f"BT /F {size} Tf 66 {y} Td <{text.encode('utf-16-be').hex()}> Tj ET"


def stream(content):
    return f"<</Length {len(content)}>>\nstream\n{content}\nendstream"
