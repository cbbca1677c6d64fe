"""absl flags, parsed apart for each command, and the ones that several commands share."""

import shlex
import textwrap
from collections.abc import Callable
from pathlib import Path

from absl import flags

from qa_zoo.answering.reader import NO_ANSWER_THRESHOLD, check_options
from qa_zoo.config.settings import suggestion
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.system.files import read_text, user_path
from qa_zoo.system.writing import check_writable

Flags = flags.FlagValues


def parse(define: Callable[[Flags], None], arguments: list[str]) -> tuple[Flags, list[str]]:
    """The flags, and the arguments that are not flags."""
    values, typed = Flags(), Flags()
    define(values)
    define(typed)
    try:
        others = values(["qa-zoo", *_expand(arguments, ())])[1:]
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


def _expand(arguments: list[str], within: tuple[Path, ...]) -> list[str]:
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
        lines = (line.strip() for line in read_text(path).splitlines())
        found = [word for line in lines for word in _words(line, path)]
        if not found:
            raise InputError(f"{path}: the flagfile has no flags")
        expanded += _expand(found, (*within, path.resolve()))
    return expanded


def _words(line: str, path: Path) -> list[str]:
    """A line as absl takes it, one flag with its value as written, or as a shell would."""
    if not line or line.startswith(("#", "//")):
        return []
    name, _, value = line.partition("=")
    if " " not in name and not value.startswith(("'", '"')) and " #" not in value:
        return [line]
    try:
        return shlex.split(line.replace("\\", "\\\\"), comments=True)
    except ValueError as error:
        raise InputError(f"{path}: {error} in {line!r}") from None


def help_text(define: Callable[[Flags], None]) -> str:
    values = Flags()
    define(values)
    lines = []
    for name in values:
        flag = values[name]
        description = (flag.help or "").split(";\n")[0]  # absl appends a note to repeatable flags
        if flag.default not in (None, False, ""):
            description += f" Default: {flag.default}."
        lines += [f"  --{name}", textwrap.indent(textwrap.fill(description, 90), " " * 6)]
    return "\n".join(lines)


def require(values: Flags, *names: str) -> None:
    for name in names:
        if values[name].value is None:
            raise InputError(f"--{name} is required")


def check_output(path: str | None, *inputs: str | None, flag: str = "output_file") -> None:
    """Refuse, before the work, an output file that is a folder or one of the inputs."""
    if path is None:
        return
    target = user_path(path).resolve()
    if target.is_dir():
        raise InputError(f"--{flag}={path} is a folder; expected a file name")
    if any(source and user_path(source).resolve() == target for source in inputs):
        raise InputError(f"--{flag}={path} would overwrite an input")
    check_writable(target)


def check_threshold(values: Flags) -> None:
    check_options(values.no_answer_threshold)
    if values["no_answer_threshold"].present and not Run.open(values.run_dir).config.no_answer:
        raise InputError("--no_answer_threshold needs a model trained on unanswerable questions")


def define_json(values: Flags) -> None:
    flags.DEFINE_bool("json", False, "Print JSON.", values)


def define_html(values: Flags, content: str) -> None:
    flags.DEFINE_string("html", None, f"Also write one self-contained page: {content}.", values)


def define_strict(values: Flags) -> None:
    flags.DEFINE_bool("strict", False, "Refuse labels that need repair or leaving out.", values)


def define_weights(values: Flags) -> None:
    description = "A run's weights. Default: best, or final if it has no dev scores."
    flags.DEFINE_enum("weights", None, ["best", "final"], description, values)


def define_reader(values: Flags) -> None:
    flags.DEFINE_string("run_dir", None, "A run folder. Default: the pretrained reader.", values)
    define_weights(values)
    flags.DEFINE_integer(
        "max_answer_tokens", None, "Most tokens in an answer. Default: the run's.", 1, None, values
    )
    flags.DEFINE_float(
        "no_answer_threshold",
        NO_ANSWER_THRESHOLD,
        "A model that can abstain does so when its probability of no answer is above this.",
        0,
        1,
        values,
    )
