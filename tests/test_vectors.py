"""Word vector files and their cache."""

import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qa_zoo.data.vectors import sources as vectors
from qa_zoo.data.vectors import text_format as vector_text
from qa_zoo.data.vectors.sources import read_vectors
from qa_zoo.errors import InputError
from qa_zoo.system import limits

CASES = Path(__file__).parent / "cases"
GLOVE = "the 0.5 -1\ncafé 2 0.25\n"
TABLE = {"the": [0.5, -1], "café": [2, 0.25]}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QA_ZOO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def table(source):
    words, matrix = read_vectors(str(source))
    assert matrix.dtype == np.float32
    return dict(zip(words, matrix.tolist(), strict=True))


def read(folder, content):
    (folder / "v.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return table(folder / "v.txt")


def test_the_case_file():
    expected = json.loads((CASES / "expected.json").read_bytes())["vectors.txt"]["vectors"]
    words, matrix = read_vectors(str(CASES / "vectors.txt"))
    assert words == list(expected)
    np.testing.assert_array_equal(matrix, np.float32(list(expected.values())))


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        "2 2\n" + GLOVE,
        "999994 2\n" + GLOVE,  # the top of a longer file
        "\ufeff2 2\r\nthe 0.5 -1 \r\n\r\ncafé 2 2.5e-1 ",
        "the\t0.5\t-1\ncafé  2   0.25\n",
        GLOVE + "the 9 9\n",
        gzip.compress(GLOVE.encode(), mtime=0),
    ],
)
def test_forms_agree(tmp_path, content):
    assert read(tmp_path, content) == TABLE


def test_unusual_tokens(tmp_path):
    tokens = ["route 66", "1990", "\xa0", "\x85", "a\u2028b", "#", '"', "nan", "at a@b.c"]
    assert list(read(tmp_path, "".join(f"{token} 1 2\n" for token in tokens))) == tokens
    assert read(tmp_path, "1 2\nweb 2.0 1 2") == {"web 2.0": [1, 2]}


def test_rows_and_words_stay_aligned_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_text, "_CHUNK_NUMBERS", 4)
    text = "".join(f"w{number // 7} {number} 0\n" for number in range(350))
    assert read(tmp_path, text) == {f"w{number}": [7 * number, 0] for number in range(50)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no word vectors"),
        ("just some words", "line 1 is 'just some words'; expected a word and then numbers"),
        (GLOVE + "cut 0.5", "line 3 has 2 fields; expected a word and 2 numbers"),
        (GLOVE + "long 0.1 0.2 0.3", "line 3 has more than 2 numbers"),
        ("2 3\n" + GLOVE, "line 2 has 3 fields; expected a word and 3 numbers"),
        (GLOVE + "bad 0,5 1", "line 3 has '0,5'"),
        (GLOVE + "bad nan 1", "line 3 has 'nan'"),
        (GLOVE + "bad 1e99 1", "line 3 has '1e99'"),
        (b"1 2\nthe \x00\x00\x80\xbf", "not UTF-8 text"),
        (gzip.compress(GLOVE.encode(), mtime=0)[:-12], "damaged or incomplete"),
    ],
)
def test_mistakes_name_their_line(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"v\.txt: .*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("limit", ["FILE_BYTES", "LINES", "LINE_CHARACTERS", "NUMBERS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, f"MAX_VECTOR_{limit}", 1)
    with pytest.raises(InputError, match="the limit of"):
        read(tmp_path, GLOVE)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r"glove\.6B\.99d: no such file.*glove\.6B\.100d"):
        read_vectors("glove.6B.99d")


def test_zip_members(tmp_path):
    path = tmp_path / "v.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.txt", GLOVE)
        archive.writestr("__MACOSX/._a.txt", b"\xff")
    assert table(path) == TABLE

    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.txt", "oak 3")
    assert table(f"{path}:b.txt") == {"oak": [3]}
    with pytest.raises(InputError, match=r"several files.* a\.txt, b\.txt, as in .*v\.zip:a\.txt"):
        table(path)
    with pytest.raises(InputError, match=r"no member 'c\.txt'"):
        table(f"{path}:c.txt")


def test_the_cache_follows_content_and_survives_damage(tmp_path, cache, monkeypatch):
    parsed = []

    def parse(stream):
        parsed.append(stream)
        return vector_text.parse_vectors(stream)

    monkeypatch.setattr(vectors, "_CACHE_FROM_BYTES", 0)
    monkeypatch.setattr(vectors, "parse_vectors", parse)
    assert read(tmp_path, GLOVE) == read(tmp_path, GLOVE) == TABLE
    assert len(parsed) == 1

    (entry,) = cache.rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:-30])
    assert read(tmp_path, GLOVE) == TABLE
    assert read(tmp_path, GLOVE.replace("2 ", "3 "))["café"] == [3, 0.25]
    assert len(parsed) == 3


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(vectors, "_CACHE_FROM_BYTES", 0)
    cache.write_text("a file in the folder's place")
    assert read(tmp_path, GLOVE) == TABLE


tokens = st.lists(st.text("aé.#1\xa0", min_size=1, max_size=3), min_size=1, max_size=2).map(
    " ".join
)
rows = st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=3, max_size=3)


@settings(derandomize=True, database=None, deadline=None)
@given(expected=st.dictionaries(tokens, rows, min_size=1, max_size=4))
def test_any_table_reads_back(tmp_path_factory, expected):
    lines = [" ".join([word, *map(repr, row)]) for word, row in expected.items()]
    text = "\n".join([f"{len(lines)} 3", *lines])
    assert read(tmp_path_factory.getbasetemp(), text) == expected
