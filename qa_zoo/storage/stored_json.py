"""Reading the JSON objects of a run folder or a record."""

import dataclasses
import types
import typing
from pathlib import Path
from typing import Any, TypeVar

from qa_zoo.errors import InputError
from qa_zoo.system.files import naming, parse_json, read_text

T = TypeVar("T")


def read_object(path: Path) -> dict[str, Any]:
    text = read_text(path, regular=True)
    with naming(path):
        return parse_object(text)


def parse_object(text: str) -> dict[str, Any]:
    _, value = next(parse_json(text), (0, None))
    if not isinstance(value, dict):
        raise InputError("is damaged: expected a JSON object")
    return value


def read_versioned(path: Path, newest: int, *sections: str) -> dict[str, Any]:
    """An object of a format version up to `newest`, in which each section is an object too."""
    values = read_object(path)
    with naming(path):
        if (found := values.get("format_version")) not in range(1, newest + 1):
            raise InputError(f"has format version {found!r}, and this qa_zoo reads up to {newest}")
        if not all(isinstance(values.get(key), dict) for key in sections):
            raise InputError(f"is damaged: expected {' and '.join(sections)}")
        return values


def to_dataclass(kind: type[T], values: Any) -> T:
    """An object as a dataclass, whose annotations each value must fit."""
    if not isinstance(values, dict):
        raise InputError("is damaged: expected a JSON object")
    hints = typing.get_type_hints(kind)
    try:
        return kind(**{name: _fitted(name, hints[name], value) for name, value in values.items()})
    except (KeyError, TypeError) as error:
        raise InputError(f"is damaged ({error})") from None


def _fitted(name: str, hint: Any, value: Any) -> Any:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if dataclasses.is_dataclass(hint):
        return to_dataclass(typing.cast(type, hint), value)
    if origin is types.UnionType:  # X | None
        return None if value is None else _fitted(name, inner[0], value)
    if origin is list and isinstance(value, list):
        return [_fitted(name, inner[0], item) for item in value]
    if origin is tuple and isinstance(value, list):  # the dataclass checks what it holds
        return value
    if type(value) is hint or (hint is float and type(value) is int):
        return value
    raise InputError(f"is damaged: {name} cannot be of type {type(value).__name__}")
