"""How far a run's confidence can be trusted, on every second article of dev.

    python benchmarks/confidence.py [--run_dir=D --data_file=F --questions=N --write]
        [--squad2_file=F --covid_file=F --long_questions=N]

--write first fits the confidence on the other articles, and stores it in the run folder.
The calibration error is the mean gap between confidence and the share of right answers, over ten
equal ranges of confidence. The other two columns are for answers with a confidence of 0.5 or more.
"""

import argparse
import random
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from qa_zoo import Reader
from qa_zoo.answering import calibration
from qa_zoo.answering.policy import LOW_CONFIDENCE
from qa_zoo.data.splits import read_labelled
from qa_zoo.report.tables import print_table
from qa_zoo.storage.calibration import write_calibration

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


def report(name, policy, found):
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


def fitting_articles(examples):
    return set(sorted({example.article for example in examples})[::2])


def measure(reader, dev, squad2, papers, questions, long_questions):
    def ask(pairs):
        return calibration.outcomes(reader.model, list(pairs))

    left_out = fitting_articles(dev)
    dev, squad2 = ([e for e in given if e.article not in left_out] for given in (dev, squad2))
    pairs = calibration.balanced_sample(dev, questions)
    found = ask(pairs)
    own, own_found = pairs[::2], [one for one in found if one.answerable]
    few = own[:long_questions]
    cases = {
        "Its paragraph, or another of its article": found,
        "Its paragraph, or that less the answer's sentence": own_found
        + ask(filter(None, map(without_its_sentence, own))),
        "Its paragraph in SQuAD 2.0 dev": ask(squad2),
        "Its paragraph": own_found[: len(few)],
        f"The same, among {NEIGHBOURS - 1} others": ask(in_documents(few, dev)),
        "Its whole paper in COVID-QA": ask(papers),
    }
    return [report(name, reader.policy, found) for name, found in cases.items() if found]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run_dir")
    parser.add_argument("--data_file", default="squad")
    parser.add_argument("--squad2_file", help="SQuAD 2.0's dev set")
    parser.add_argument("--covid_file", help="COVID-QA, whose contexts are whole papers")
    parser.add_argument("--questions", type=int, default=1000, help="from each half")
    parser.add_argument("--long_questions", type=int, default=100, help="for long contexts")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    files = arguments.data_file, arguments.squad2_file, arguments.covid_file
    dev, squad2, papers = (read_labelled(file, False) if file else [] for file in files)
    reader, sizes = Reader.load(arguments.run_dir), (arguments.questions, arguments.long_questions)
    if arguments.write:
        articles = fitting_articles(dev)
        fitted_on = [example for example in dev if example.article in articles]
        if not (fitted := calibration.calibrate(reader.model, fitted_on, sizes[0])):
            parser.error(
                "there are too few questions, or too few right or wrong answers, to fit on"
            )
        write_calibration(reader.run.path, fitted)
        reader = Reader.load(arguments.run_dir)
    if not reader.calibrated:
        parser.error("this run has no calibration; --write fits one")
    print_table(measure(reader, dev, squad2, sample(papers, sizes[1]), *sizes), "markdown")


if __name__ == "__main__":
    main()
