"""Progress and notices, which go to stderr so that stdout holds results alone."""

import re

from rich.console import Console

# Markup and emoji codes are off everywhere: what we print is often a user's text.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def one_line(text: str) -> str:
    """Text that a terminal shows and does not obey: line breaks and escapes are spelled out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    stderr.print(one_line(message))
