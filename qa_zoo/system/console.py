"""What a terminal is shown. Notices go to stderr, so that stdout holds results alone."""

import json
import re

from rich.console import Console

# Markup and emoji codes are off everywhere: what we print is often a user's text.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")  # json escapes the rest


def one_line(text: str) -> str:
    """Text that a terminal shows and does not obey: line breaks and escapes are spelled out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    stderr.print(one_line(message))


def to_json(value: object, indent: int | None = None) -> str:
    """JSON in which every script is legible and no character can command a terminal."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def print_json(value: object) -> None:
    """A command's result under --json."""
    print(to_json(value, indent=1))
