"""The words of a question that say what it is about, and how many of them a text has."""

import re
import sqlite3
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import closing

from qa_zoo.documents.blocks import Block
from qa_zoo.errors import InputError

TOKENIZER = "porter unicode61 remove_diacritics 2"

_WORD = re.compile(r"[^\W_](?:[^\W_]|[\u0300-\u036f])*")
_ASKING = """
a about also am an and any are as at be been being by can could did do does for from had has have
he her his how i if in into is it its many me much my of on or our s she should so t than that the
their them there these they this those to was we were what when where which who whom whose why will
with would you your
"""
STOP_WORDS = frozenset(_ASKING.split())
_MOST_WORDS = 32


def check_sqlite() -> None:
    try:
        coverage({}, [])
    except sqlite3.OperationalError as error:
        raise InputError(
            f"searching needs SQLite 3.27 or later with FTS5, and this Python's SQLite "
            f"{sqlite3.sqlite_version} says {str(error)!r}; use another build of Python, such as "
            "python.org's"
        ) from None


def words(text: str) -> list[str]:
    """In lower case, and split where the index splits them."""
    return _WORD.findall(unicodedata.normalize("NFC", Block.of([(text, 0)]).text).lower())


def keywords(question: str) -> list[str]:
    """Each once. A question of nothing but small words is searched by those."""
    found = list(dict.fromkeys(words(question)))
    return ([word for word in found if word not in STOP_WORDS] or found)[:_MOST_WORDS]


def quoted(word: str) -> str:
    """For FTS5, to which NEAR, AND and OR are otherwise commands. Our words hold no quote."""
    return f'"{word}"'


def coverage(weights: Mapping[str, float], texts: Sequence[str]) -> list[float]:
    """For each text, the share of the keywords' weight that it holds, in any form of the word."""
    shares, total = [0.0] * len(texts), sum(weights.values())
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE VIRTUAL TABLE texts USING fts5(text, tokenize='{TOKENIZER}')")
        database.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))
        for word, weight in weights.items():
            for (number,) in database.execute("SELECT rowid FROM texts(?)", [quoted(word)]):
                shares[number] += weight / total
    return shares
