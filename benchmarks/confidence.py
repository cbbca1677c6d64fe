"""Fit a run's confidence on half of dev's articles, and report it on the other half.

    python benchmarks/confidence.py [--run_dir=D --data_file=F --questions=N --write]
        [--squad2_file=F --covid_file=F --long_questions=N]

The calibration error is the mean gap between confidence and the share of right answers, over ten
equal ranges of confidence. The other two columns are for answers with a confidence of 0.5 or more.
"""

import argparse
import random
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from qa_zoo.answering import calibration
from qa_zoo.answering.loading import open_model
from qa_zoo.answering.policy import LOW_CONFIDENCE, Policy
from qa_zoo.data.splits import read_labelled
from qa_zoo.report.tables import print_table
from qa_zoo.storage.calibration import write_calibration
from qa_zoo.storage.runs import Run

BINS = 10
NEIGHBOURS = 10
SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-Z])")


def sample(examples, size):
    return random.Random(0).sample(examples, min(size, len(examples)))


def without_its_sentence(example):
    """Every sentence that holds a gold answer is removed. None if that leaves no valid case."""
    golds = [gold.text for gold in example.answers]
    sentences = SENTENCE_END.split(example.context)
    kept = [text for text in sentences if not any(gold in text for gold in golds)]
    valid = 0 < len(kept) < len(sentences)
    return replace(example, context=" ".join(kept), answers=()) if valid else None


def in_documents(asked, examples):
    """Each question's paragraph at a random place among others of its article."""
    paragraphs, seeded = defaultdict(dict), random.Random(0)
    for example in examples:
        paragraphs[example.article][example.context] = None
    for example in asked:
        others = [text for text in paragraphs[example.article] if text != example.context]
        chosen = [example.context, *seeded.sample(others, min(NEIGHBOURS - 1, len(others)))]
        seeded.shuffle(chosen)
        yield replace(example, context="\n\n".join(chosen))


def percent(flags):
    return 100 * float(flags.mean()) if len(flags) else None


def report(name, fitted, found):
    policy = Policy(max_answer_tokens=1, calibration=fitted)
    confidence = np.array([policy.confidence(one.span, score=None) for one in found])
    right, answerable = np.array([(one.right, one.answerable) for one in found]).T
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    error = np.abs(np.bincount(bins, confidence - right)).sum() / len(found)
    return {
        "case": name,
        "pairs": len(found),
        "right (%)": percent(right),
        "mean confidence (%)": percent(confidence),
        "calibration error (%)": 100 * error,
        "right kept (%)": percent(confidence[right] >= LOW_CONFIDENCE),
        "answerless answered (%)": percent(confidence[~answerable] >= LOW_CONFIDENCE),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run_dir", default="pretrained")
    parser.add_argument("--data_file", default="squad")
    parser.add_argument("--squad2_file", help="SQuAD 2.0's dev set")
    parser.add_argument("--covid_file", help="COVID-QA, whose contexts are whole papers")
    parser.add_argument("--questions", type=int, default=1000, help="from each half")
    parser.add_argument("--long_questions", type=int, default=100, help="for long contexts")
    parser.add_argument("--write", action="store_true", help="store the fit in the run folder")
    arguments = parser.parse_args()
    run, size = Run.open(arguments.run_dir), arguments.questions
    model, examples = open_model(run), read_labelled(arguments.data_file, False)
    fitted_on = set(sorted({example.article for example in examples})[::2])
    fitted = calibration.calibrate(model, [e for e in examples if e.article in fitted_on], size)
    if fitted is None:
        parser.error("there are too few questions, or too few right or wrong answers, to fit on")
    if arguments.write:
        write_calibration(run.path, fitted)
    print(fitted, end="\n\n")

    def ask(pairs):
        return calibration.outcomes(model, list(pairs))

    held_out = [example for example in examples if example.article not in fitted_on]
    pairs = calibration.balanced_sample(held_out, size)
    found = ask(pairs)
    own, own_found = pairs[::2], [one for one in found if one.answerable]
    few = own[: arguments.long_questions]
    cases = {
        "Its paragraph, or another of its article": found,
        "Its paragraph, or that less the answer's sentence": own_found
        + ask(filter(None, map(without_its_sentence, own))),
        "Its paragraph": own_found[: len(few)],
        f"The same, among {NEIGHBOURS - 1} others": ask(in_documents(few, held_out)),
    }
    if arguments.squad2_file:
        unseen = [
            e for e in read_labelled(arguments.squad2_file, False) if e.article not in fitted_on
        ]
        cases["SQuAD 2.0 dev"] = ask(sample(unseen, size))
    if arguments.covid_file:
        papers = read_labelled(arguments.covid_file, False)
        cases["COVID-QA"] = ask(sample(papers, arguments.long_questions))
    print_table([report(name, fitted, found) for name, found in cases.items()], "markdown")


if __name__ == "__main__":
    main()
