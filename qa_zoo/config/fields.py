"""A setting as a dataclass field, with its group, its help text and the values that it allows."""

import dataclasses
import difflib
import math
import os
import typing
from collections.abc import Iterable
from typing import Any

from qa_zoo.errors import InputError


def setting(
    default: Any,
    group: str,
    description: str,
    *,
    choices: Iterable[str] = (),
    least: float = 0,
    below: float = 2**31,
) -> Any:
    metadata = {"group": group, "description": description, "choices": tuple(choices)}
    return dataclasses.field(default=default, metadata=metadata | {"least": least, "below": below})


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def checked(field: dataclasses.Field[Any], value: Any) -> Any:
    name, kind, rules = field.name, field.type, field.metadata
    if typing.get_origin(kind) is tuple:
        paths = value if isinstance(value, list | tuple) else [value] * (value != "")
        are_paths = all(isinstance(path, str | os.PathLike) for path in paths)
        if not are_paths or (field.default and not paths):
            raise InputError(f"{name} must be one or more paths, not {value!r}")
        return tuple(os.fspath(path) for path in paths)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if kind is float and type(value) is int:
        value = float(value)
    assert isinstance(kind, type)
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
    if rules["choices"] and value not in rules["choices"]:
        raise InputError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
    least, below = rules["least"], rules["below"]
    if isinstance(value, int | float) and (math.isnan(value) or not least <= value < below):
        raise InputError(f"{name} must be at least {least} and below {below:,}, not {value}")
    return value
