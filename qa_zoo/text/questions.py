"""A question as models meet it in training: with one question mark at its end."""

import re

from qa_zoo.text.tokens import has_tokens

ENDINGS = "?!.:…\uff1f\uff01\uff0e。 \t\r\n\xa0\u202f\u3000\u200b\u200e\u200f\ufeff"
QUOTED_MARK = "[?][\"'”\u2019)]"  # as in: Who sang "Why?"
INITIAL = r"\.[A-Za-z]"  # the full stop after this belongs to it, as in: the U.S.


def usual_question(text: str) -> str:
    body = text.rstrip(ENDINGS)
    ending = text[len(body) :]
    if not has_tokens(body):
        return text
    if "?" not in ending and re.fullmatch(QUOTED_MARK, body[-2:]):
        return body
    shortened = ending.startswith(".?") or (ending[:1] == "." and re.fullmatch(INITIAL, body[-2:]))
    return body + (".?" if shortened else "?")
