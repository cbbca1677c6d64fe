import dataclasses
import json
from typing import Any

from absl import flags

from qa_zoo.answering.reader import Answer, Reader
from qa_zoo.cli import flags as shared
from qa_zoo.data.splits import read_examples
from qa_zoo.errors import InputError
from qa_zoo.system.console import one_line, say
from qa_zoo.system.files import naming, read_text
from qa_zoo.system.limits import check_context, check_question
from qa_zoo.system.writing import write_json


def define(values: shared.Flags) -> None:
    flags.DEFINE_string("question", None, "The question.", values)
    flags.DEFINE_multi_string("context", None, "A passage. Repeat it for several.", values)
    flags.DEFINE_multi_string(
        "context_file", None, "A passage in a UTF-8 file; repeatable.", values
    )
    flags.DEFINE_string("data_file", None, "Answer every question of this file instead.", values)
    flags.DEFINE_integer("top_k", 1, "Answers for each question.", 1, None, values)
    shared.define_reader(values)
    flags.DEFINE_string(
        "output_file", None, "With --data_file: write the official predictions format here.", values
    )
    shared.define_json(values)
    shared.define_html(values, "the passage shaded by probability, and the attention map")


def run(values: shared.Flags) -> None:
    if values.data_file is None:
        _one_question(values)
    else:
        _many_questions(values)


def _one_question(values: shared.Flags) -> None:
    if values.question is None or bool(values.context) == bool(values.context_file):
        raise InputError("give --question with one of --context and --context_file, or --data_file")
    if values.output_file:
        raise InputError("--output_file goes with --data_file")
    shared.check_output(values.html, *values.context_file or [], flag="html")
    question = check_question(values.question)
    passages = [check_context(text) for text in values.context or []]
    for path in values.context_file or []:
        text = read_text(path)
        with naming(path):
            passages.append(check_context(text))
    [answers] = _ask(values, [question], [passages])
    if values.html:
        from qa_zoo.report.answer_page import write_answer_page

        write_answer_page(values.html, values.run_dir, values.weights, question, passages, answers)
    if values.json:
        print(json.dumps(_plain(answers), ensure_ascii=False, indent=1))
        return
    if not answers:
        say("No answer.")
    for answer in answers:
        where = f"passage {answer.passage}, " * (len(passages) > 1)
        print(
            f"{one_line(answer.text)}\t"
            f"(score {answer.score:.3f}, {where}characters {answer.start}-{answer.end})"
        )


def _many_questions(values: shared.Flags) -> None:
    if values.question is not None or values.context or values.context_file:
        raise InputError("--data_file cannot be used with --question, --context or --context_file")
    if values.html:
        raise InputError("--html goes with --question")
    shared.check_output(values.output_file, values.data_file)
    examples = read_examples(values.data_file, "dev", strict=False)
    found = _ask(values, [e.question for e in examples], [[e.context] for e in examples])
    by_id = {example.id: answers for example, answers in zip(examples, found, strict=True)}
    if values.output_file:
        write_json(values.output_file, {id_: a[0].text if a else "" for id_, a in by_id.items()})
    if values.json:
        print(json.dumps({i: _plain(a) for i, a in by_id.items()}, ensure_ascii=False, indent=1))
    elif not values.output_file:
        for id_, answers in by_id.items():
            for text, score in [(a.text, f"{a.score:.3f}") for a in answers] or [("", "no answer")]:
                print(one_line(id_), one_line(text), f"({score})", sep="\t")


def _ask(values: shared.Flags, questions: list[str], contexts: list[Any]) -> list[list[Answer]]:
    shared.check_threshold(values)
    return Reader.load(values.run_dir, weights=values.weights).answer_batch(
        questions,
        contexts,
        values.top_k,
        max_answer_tokens=values.max_answer_tokens,
        no_answer_threshold=values.no_answer_threshold,
    )


def _plain(answers: list[Answer]) -> list[dict[str, Any]]:
    return [dataclasses.asdict(answer) for answer in answers]
