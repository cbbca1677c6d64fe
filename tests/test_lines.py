import textwrap

import pytest
from helpers import DEV

from qa_zoo.data.reading import read_data
from qa_zoo.text.features import read_tokens

PROSE = "The harbour trust was founded in 1902 by a pilot named Orla\nFinch, who ran it for years."


def with_stops(text):
    """The text with ¶ for each full stop that reading adds."""
    for start, end in read_tokens(text)[1][::-1].tolist():
        text = text[:start] + "¶" * (start == end) + text[start:]
    return text


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r", " \n", "\u2028"])
@pytest.mark.parametrize(
    "expected",
    [
        "Project: Harbour Lights¶\nOwner: Orla Finch¶\nBudget: $4,000¶",
        "\ufeffname = orla finch of the harbour trust¶\nhome port = leith on the forth¶",
        "**Owner:** Orla Finch of the Harbour Trust¶\n**Status:** Active since the spring.",
        "Name\tOrla Finch, a pilot of the harbour¶\nPort\tLeith, on the Firth of Forth.",
        "Bring these things with you:\n- a lamp¶\n- a rope that is long enough¶\n• some food.",
        "1. open the valve on the left of the pump¶\n2. wait for the water¶\n3) close it.",
        "apples¶\npears¶\nplums¶",
        "Orla Finch founded the trust in 1902¶\nIt runs three ferries to the island¶",
        "the end of a paragraph¶\n \nthe start of another.",
        "It ends well.\n\nIt says “stop.”\n\nSo it does.[1]",
        f"History¶\n{PROSE}",
        f"# A heading that is nearly as long as the lines below it¶\n{PROSE}",
        f"- {PROSE[:-1]}¶\n- Another item¶",
        PROSE,
        "It was set up by a pilot of Leith\n– a woman named Finch – on a fine May\n19. So it was.",
        "Concentrated O\n2 burns, as does O\n2. It is a gas.",
        "One line with no full stop\n",
    ],
)
def test_which_line_breaks_end_a_sentence(expected, line_break):
    expected = expected.replace("\n", line_break)
    assert with_stops(expected.replace("¶", "")) == expected


@pytest.mark.parametrize("case", [str, str.upper, str.title, str.lower])
@pytest.mark.parametrize("width", [30, 50, 80, 120])
def test_hard_wraps_change_nothing(width, case):
    for text in {case(example.context) for example in read_data(DEV).examples}:
        assert read_tokens(textwrap.fill(text, width))[0] == read_tokens(text)[0]
