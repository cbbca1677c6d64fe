"""absl flags and flagfiles, parsed apart for each use, and the flags that make a `Config`."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from absl import flags

from qa_zoo.config.fields import suggestion
from qa_zoo.config.registry import load_plugin
from qa_zoo.config.request import Config
from qa_zoo.config.settings import SETTINGS, choices
from qa_zoo.errors import InputError
from qa_zoo.system.files import read_text, user_path

Flags = flags.FlagValues

_DEFINE: dict[Any, Callable[..., Any]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple[str, ...]: flags.DEFINE_multi_string,
}
_PROSE = ("question", "context")
_COMMENT = re.compile(r"\s+#(\s.*)?$")


def define_settings(values: Flags) -> None:
    """One flag a setting. None has a default of its own: that is the preset's."""
    for name, field in SETTINGS.items():
        if field.metadata["group"] != "derived":
            listed = f"<{'|'.join(choices(name))}>: " if choices(name) else ""
            _DEFINE[field.type](
                name, None, listed + field.metadata["description"], flag_values=values
            )
    define_plugin(values)


def define_plugin(values: Flags) -> None:
    if "plugin" not in values:
        description = "Import this FILE.py or module, for the stages that it registers. Repeatable."
        flags.DEFINE_multi_string("plugin", None, description, values)


def load_plugins(values: Flags) -> None:
    for plugin in values.get_flag_value("plugin", ()) if "plugin" in values else ():
        load_plugin(plugin)


def train_settings(values: Flags) -> dict[str, Any]:
    """The settings among the flags that were given."""
    return {n: values[n].value for n in values if n in SETTINGS and values[n].present}


def read_config(path: str | Path, **overrides: Any) -> Config:
    """The config of a training flagfile, whose plugins are loaded."""
    values, stray = parse(define_settings, [f"--flagfile={path}"])
    if stray:
        raise InputError(f"{path}: unexpected argument {stray[0]!r}")
    load_plugins(values)
    return Config(**train_settings(values) | overrides)


def parse(define: Callable[[Flags], None], arguments: list[str]) -> tuple[Flags, list[str]]:
    """The flags, and the arguments that are not flags."""
    values, typed = Flags(), Flags()
    define(values)
    define(typed)
    try:
        others = values(["qa-zoo", *_expand(arguments, values, ())])[1:]
        # A repeatable flag on the command line replaces a flagfile's values, as any other does.
        direct = [word for word in arguments if not word.lstrip("-").startswith("flagfile")]
        typed(["qa-zoo", *direct])
        for name in (name for name in typed if typed[name].present):
            if isinstance(typed[name].value, list):
                values[name].value = typed[name].value
        return values, others
    except flags.UnrecognizedFlagError as error:
        hint = suggestion(error.flagname, values).replace("mean ", "mean --")
        raise InputError(f"there is no flag --{error.flagname}{hint}") from None
    except flags.Error as error:
        raise InputError(" ".join(str(error).split())) from None


def _expand(arguments: list[str], values: Flags, within: tuple[Path, ...]) -> list[str]:
    """Put each flagfile's lines in its place. absl's own reader trips on a byte-order mark, on
    quotes and on a file that isn't UTF-8."""
    expanded, rest = [], iter(arguments)
    for argument in rest:
        name, equals, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            expanded.append(argument)
            continue
        path = user_path(value if equals else next(rest, ""))
        if within and (within[-1].parent / path).exists():
            path = within[-1].parent / path
        if path.resolve() in within:
            raise InputError(f"{path}: the flagfile includes itself")
        lines = (line.strip() for line in re.split("[\r\n]", read_text(path)))
        try:
            found = [word for line in lines for word in _words(line, values)]
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None
        if not found:
            raise InputError(f"{path}: the flagfile has no flags")
        expanded += _expand(found, values, (*within, path.resolve()))
    return expanded


def _words(line: str, values: Flags) -> list[str]:
    """A line as absl takes it: one flag, with its value as written. A number or a choice cannot
    hold a `#`, so there it starts a comment; after a path, one with a space on both sides does."""
    if not line or line.startswith(("#", "//")):
        return []
    flag, _, value = line.partition("=")
    name, quoted = flag.lstrip("-"), value.startswith(("'", '"'))
    if name in _PROSE and not re.fullmatch(r"""(["']).*\1(\s+#.*)?""", value):
        return [line]
    if " " not in flag and not quoted:
        if not re.search(r"\s#", value):
            return [line]
        is_text = name not in values or "string" in values[name].flag_type()
        if is_text and not (name in SETTINGS and choices(name)):
            return [line if os.path.lexists(user_path(value)) else _COMMENT.sub("", line)]
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape = True, ""  # a backslash is part of a Windows path
    try:
        return list(lexer)
    except ValueError as error:
        raise ValueError(f"{error} in {line!r}") from None
