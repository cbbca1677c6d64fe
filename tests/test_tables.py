"""CSV and TSV files as spreadsheets and people save them."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qa_zoo.data.examples import Example, Gold
from qa_zoo.data.reading import read_data
from qa_zoo.errors import InputError

HEADER = "id,context,question,answer,answer_start"
ROW = '1,"Yes, in 1990.",When?,1990,8'
EXAMPLE = Example("1", "When?", "Yes, in 1990.", (Gold("1990", 8),), "article-1")


def read(folder, text):
    path = folder / "table.csv"
    path.write_bytes(text.encode())
    return read_data(path, strict=True).examples


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{ROW}",
        f"\ufeff{HEADER}\r\n{ROW}\r\n",
        f"{HEADER}\r{ROW}\r",
        f'[Draft] "question list,,,,\n\n{HEADER}\n,,,,\n{ROW}\n \n',
        f"{HEADER}\n{ROW}\n{HEADER}\n",
        f",{HEADER},notes,,\n0,{ROW},checked,,,\n",
        "sep=;\n ID ;Context;QUESTION ;Answer;Answer Start\n1,0;Yes, in 1990.;When?;1990,00;8,0",
        "id\tcontext\tquestion\tanswer\n1\tYes, in 1990.\tWhen?\t1990\n",
        'id, context, question, answer\n1, "Yes, in 1990.", When? , 1990 \n',
        f'{HEADER}\n1.0,"Yes, in 1990.",When?,1990.0,8.0',
        f'{HEADER}\n1,"Yes, in 1990.",When?,1990,8.0E+00',
        f'{HEADER}\n1,"Yes, in 1990.",When?,1990,NA',
        f'{HEADER}\n1,"Yes, in 1990.",When?,1990',
    ],
)
def test_saved_forms_agree(tmp_path, text):
    assert read(tmp_path, text) == [EXAMPLE]


@pytest.mark.parametrize("answer", ["007", "NA", "null", "2.0", "1e3", "TRUE"])
def test_answers_stay_text(tmp_path, answer):
    (example,) = read(tmp_path, f"context,question,answer\nIt is {answer} now,What?,{answer}")
    assert example.answers == (Gold(answer, 6),)


def test_ids_stay_text(tmp_path):
    examples = read(tmp_path, "id,context,question\n1.0,c,q\n1.1,c,q\n007,c,q")
    assert [example.id for example in examples] == ["1.0", "1.1", "007"]


@pytest.mark.parametrize(("written", "start"), [("2.000", 2000), ("2.000", 2), ("1 234", 1234)])
def test_the_context_settles_grouped_digits(tmp_path, written, start):
    (example,) = read(tmp_path, f"{HEADER}\n1,{'-' * start}oak,What?,oak,{written}")
    assert example.answers == (Gold("oak", start),)


def test_an_empty_answer_is_unlabelled_unless_marked_impossible(tmp_path):
    examples = read(tmp_path, "context,question,answer,is_impossible\nc,q,,\nc,q,,TRUE")
    assert [example.answers for example in examples] == [None, ()]


def test_very_long_cell(tmp_path):
    (example,) = read(tmp_path, f"context,question,answer\n{'word ' * 100_000}end,Last?,end")
    assert example.answers == (Gold("end", 500_000),)


def test_tsv_whose_quotes_are_plain_characters(tmp_path):
    (example,) = read(tmp_path, 'context\tquestion\tanswer\n"Go," said Mira.\tWho?\tMira')
    assert (example.context, example.answers) == ('"Go," said Mira.', (Gold("Mira", 11),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\npassage;question;answer\nc;q;a", "line 2: found no column for context;"),
        ("context,question,Question\nc,q,q", "several columns are named question"),
        ('context,question\n"a\nb",q\nYes, no,q', "line 4: 3 cells under 2 columns"),
        ('context,question\nc,q\n"open,q\nc,q', "line 3: a quoted cell does not end"),
        ("context,question\nc,", "line 2: the question is empty"),
        (f"{HEADER}\n1,c,q,c,about 3", "'about 3'; expected a whole number"),
        ("context,question,answers\nc,q,{'text': ['c'", "printed whole"),
        ("context,question,answers\nc,q,['a' ... 'c']", "printed whole"),
        ("text,question,answer_start\nc,q,0", "found no column for context"),
        (HEADER, "holds no questions"),
    ],
)
def test_ambiguous_tables_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@settings(derandomize=True, database=None, deadline=None)
@given(
    contexts=st.lists(st.text("a é,;|\t\"'\r\n\u2028🌊").filter(str.strip), min_size=1, max_size=3),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_contexts_are_never_altered(tmp_path_factory, contexts, delimiter, quoting):
    text = io.StringIO(newline="")
    rows = [("Question", "Context"), *(("Why?", context) for context in contexts)]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    examples = read(tmp_path_factory.getbasetemp(), text.getvalue())
    assert [example.context for example in examples] == contexts
