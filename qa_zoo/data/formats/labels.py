"""Finding each answer in its context when the file's offset is wrong or absent."""

import re
import reprlib
import unicodedata
from typing import NamedTuple

from qa_zoo.data.examples import Gold

# How other programs count characters: the reason to give, and the characters counted differently.
_COUNTINGS = {
    "without carriage returns": re.compile("\r"),
    "in UTF-16 units": re.compile("[\U00010000-\U0010ffff]"),
    "in UTF-16 units without carriage returns": re.compile("[\r\U00010000-\U0010ffff]"),
}


class Located(NamedTuple):
    """An answer, and what was wrong with its label, if anything."""

    gold: Gold
    problem: str | None = None


def locate(context: str, text: str, offset: int | None) -> Located:
    """Place the non-blank answer `text` in `context`, which is never altered.

    A right offset is kept. A wrong one is tried as other programs count, and then moved to the
    nearest occurrence. With a negative offset or none, the answer is searched for; only the
    negative offset counts as a problem. An answer that is nowhere gets a start of None.
    """
    if offset is not None and offset >= 0 and context.startswith(text, offset):
        return Located(Gold(text, offset))

    found = text.strip()
    if found not in context:
        return _respell(context, text, offset or 0)
    if offset is None or offset < 0:
        start = search(context, found)
        problem = f"answer_start was {offset}; the answer was found at {start}"
        return Located(Gold(found, start), None if offset is None else problem)

    # Labelling tools often keep a selection's surrounding spaces, which the context may lack.
    indent = len(text) - len(text.lstrip())
    start, how = _repair(context, found, offset + indent)
    padded = start >= indent and context.startswith(text, start - indent)
    gold = Gold(text, start - indent) if padded else Gold(found, start)
    return Located(gold, f"answer_start {offset} {how}; the answer is at {gold.start}")


def search(context: str, text: str) -> int:
    """The first occurrence as a whole word, else the first occurrence, else -1."""
    first = start = context.find(text)
    while start >= 0:
        if not _inside_word(context, start) and not _inside_word(context, start + len(text)):
            return start
        start = context.find(text, start + 1)
    return first


def _inside_word(context: str, edge: int) -> bool:
    return 0 < edge < len(context) and context[edge - 1 : edge + 1].isalnum()


def _respell(context: str, text: str, offset: int) -> Located:
    """The nearest stretch that differs only unseen: in white space or how accents are encoded."""
    for form in dict.fromkeys(unicodedata.normalize(name, text) for name in ("NFC", "NFD")):
        matches = re.finditer(r"\s+".join(map(re.escape, form.split())), context)
        if match := min(matches, key=lambda found: abs(found.start() - offset), default=None):
            problem = f"the context spaces or encodes the answer differently, at {match.start()}"
            return Located(Gold(match[0], match.start()), problem)
    return Located(Gold(text, None), f"the answer {reprlib.repr(text)} is not in the context")


def _repair(context: str, text: str, offset: int) -> tuple[int, str]:
    """Where the text, which occurs in the context, was meant to be, and why it was not."""
    for counting, characters in _COUNTINGS.items():
        start = _recount(context, offset, characters)
        if start != offset and context.startswith(text, start):
            return start, f"was counted {counting}"
    around = (context.rfind(text, 0, offset + len(text)), context.find(text, offset))
    nearest = min((start for start in around if start >= 0), key=lambda start: abs(start - offset))
    return nearest, "does not point at the answer"


def _recount(context: str, offset: int, characters: re.Pattern[str]) -> int:
    """The true position of an offset that counts a carriage return as 0, or an emoji as 2."""
    for match in characters.finditer(context):
        if match.start() > offset:
            break
        if match[0] == "\r":
            offset += 1
        elif match.start() < offset:
            offset -= 1
    return offset
