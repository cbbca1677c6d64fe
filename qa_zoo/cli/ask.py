import sys
from collections.abc import Iterator

from absl import flags
from rich.console import Console
from rich.text import Text

from qa_zoo.answering.policy import check_options
from qa_zoo.answering.reader import Reader
from qa_zoo.cli import flags as shared
from qa_zoo.documents.asking import MIN_CONFIDENCE, Asker, DocumentAnswer, Result
from qa_zoo.documents.index import Index
from qa_zoo.documents.passages import sentence_around
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.storage.sources import DEFAULT
from qa_zoo.system.console import one_line, print_json, say, stderr, to_json
from qa_zoo.system.files import decode, naming
from qa_zoo.system.limits import check_question

PATHS = "PATH..."


def define(values: shared.Flags) -> None:
    description = "The question; repeatable. Default: each line of standard input."
    flags.DEFINE_multi_string("question", None, description, values)
    flags.DEFINE_integer("top_k", 1, "Most answers to a question.", 1, None, values)
    description = "Leave out answers whose chance of being right is below this."
    flags.DEFINE_float("min_confidence", MIN_CONFIDENCE, description, 0, 1, values)
    description = f"A run folder, or pretrained:NAME. Default: {DEFAULT}."
    flags.DEFINE_string("run_dir", None, description, values)
    shared.define_weights(values)
    shared.define_plugin(values)
    shared.define_threads(values)
    shared.define_json(values)


def run(values: shared.Flags, paths: list[str]) -> None:
    if not paths:
        raise InputError("name at least one file or folder: qa-zoo ask --question=Q PATH...")
    check_options(min_confidence=values.min_confidence)
    questions = [check_question(question) for question in values.question or []]
    chosen = Run.open(values.run_dir)
    index = Index(paths, announce=True)
    asker = Asker(Reader(chosen, values.weights, values.threads))
    if not asker.reader.calibrated:
        say("This run has no calibration, so its confidences are only rough.")
    for question in questions or _typed():
        result = asker.ask(index, question, values.top_k, values.min_confidence)
        if not values.json:
            if len(questions) > 1 or not (questions or sys.stdin.isatty()):
                print(f"> {one_line(question)}")
            for answer in result.answers:
                _print_answer(answer)
        elif len(questions) == 1:
            print_json(result.plain()["answers"])
        else:
            print(to_json({"question": question, **result.plain()}))
        sys.stdout.flush()
        if not result.answers:
            _say_not_found(result, values.min_confidence)


def _typed() -> Iterator[str]:
    """Each line of standard input that holds a question. A bad one does not end the session."""
    if sys.stdin.isatty():
        say("Type a question, or Ctrl-D to end.")
    number = 0
    while True:
        if sys.stdin.isatty():
            stderr.print("> ", end="")
        if not (line := sys.stdin.buffer.readline()):
            return
        number += 1
        try:
            with naming(f"input line {number}"):
                text = decode(line).strip()
                question = check_question(text) if text else None
        except InputError as error:
            say(f"skipped {error}")
            continue
        if question:
            yield question


def _print_answer(answer: DocumentAnswer) -> None:
    """The marks are characters as well as colour, so that they survive a pipe."""
    begin, end = sentence_around(answer.passage, answer.start, answer.end)
    before, text, after = (
        one_line(part.replace("\n", " "))
        for part in (
            answer.passage[begin : answer.start],
            answer.text,
            answer.passage[answer.end : end],
        )
    )
    more = f" (and {len(answer.also_in)} more)" if answer.also_in else ""
    console = Console(highlight=False, soft_wrap=True)
    console.print(Text.assemble((text, "bold"), f"  (confidence {answer.confidence:.2f})"))
    console.print(Text.assemble("  ", before, (f"«{text}»", "bold reverse"), after))
    console.print(Text(f"  {one_line(answer.source)}{more}", "dim"))


def _say_not_found(result: Result, least: float) -> None:
    if result.looked_in:
        say(f"No answer has a confidence of {least:g}; --min_confidence=0 shows the guesses.")
        say("Looked in:")
        for place in result.looked_in:
            say(f"  {place}")
    else:
        say("No answer: no passage has any of the question's words.")
    if not result.files.is_whole:
        say(f"It may be in what was not read: {result.files.summary()}.")
