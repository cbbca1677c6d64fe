"""`qa-zoo evaluate --documents`."""

from collections import Counter

from absl import flags

from qa_zoo.answering.policy import LOW_CONFIDENCE, check_options
from qa_zoo.answering.reader import Reader
from qa_zoo.cli import flags as shared
from qa_zoo.errors import InputError
from qa_zoo.report.tables import print_table
from qa_zoo.system.console import one_line, print_json

_OWN = ("min_confidence",)
_SHARED = ("documents", "data_file", "run_dir", "weights", "threads")


def define(values: shared.Flags) -> None:
    description = (
        "Ask --data_file's questions of this file or folder, as `ask` does; repeatable. Each "
        "has an answer, a piece of evidence, or neither if the documents do not say."
    )
    flags.DEFINE_multi_string("documents", None, description, values)
    description = "With --documents: an answer is sure from this confidence on."
    flags.DEFINE_float("min_confidence", LOW_CONFIDENCE, description, 0, 1, values)


def check_flags(values: shared.Flags) -> None:
    for name in shared.given(values, *_SHARED):
        if (name in _OWN) != bool(values.documents):
            verb = "cannot be used with" if values.documents else "needs"
            raise InputError(f"--{name} {verb} --documents")


def run(values: shared.Flags) -> None:
    from qa_zoo.documents import evaluation
    from qa_zoo.documents.asking import Asker
    from qa_zoo.documents.index import Index
    from qa_zoo.documents.questions import read_questions

    check_options(min_confidence=(least := values.min_confidence))
    questions = read_questions(values.data_file)
    asker = Asker(Reader.load(values.run_dir, weights=values.weights, threads=values.threads))
    trials = evaluation.run_trials(asker, Index(values.documents, announce=True), questions)
    measures, failures = evaluation.measures(trials, least), evaluation.failures(trials, least)
    if values.json:
        print_json(measures | {"failures": failures})
        return
    for failure in failures:
        print(f"{failure['fault']:11}{one_line(failure['question'])}")
        if failure["text"]:
            guess = f"{failure['confidence']:.2f} «{failure['text']}» in {failure['source']}"
            print(" " * 11 + one_line(guess.replace("\n", " ")))
    faults = Counter(failure["fault"] for failure in failures)
    rows = [(label, measures[name]) for name, label in evaluation.MEASURES.items()]
    rows += [(f"Failures of {step}", faults[step]) for step in ("search", "reading", "confidence")]
    print("\n" * bool(failures), end="")
    print_table([{"measure": label, "value": value} for label, value in rows if value is not None])
