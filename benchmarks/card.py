"""Measures the shipped readers for their model card, and keeps a record of each in results/readers.

    python benchmarks/card.py --nq=F --addsent=F --covid=F [NAME...]

It also stores each reader's SQuAD 1.1 score in its folder, for `compare`. results/tables.py then
writes the card's tables.
"""

import argparse
import dataclasses
import json
from pathlib import Path

import confidence
import robustness

from qa_zoo import Reader, metrics
from qa_zoo.answering.policy import LOW_CONFIDENCE
from qa_zoo.data.splits import read_labelled
from qa_zoo.exporting.ensembles import add_dev_score
from qa_zoo.storage.sources import READERS

RECORDS = Path(__file__).parents[1] / "results" / "readers"
QUESTIONS, IN_DOCUMENTS, PAPERS = 1000, 300, 100
CHANGES = [
    "A lower-case question with no mark",
    "All in capitals",
    "A typo in the question",
    "Keywords only",
    "Hyphens at line ends",
    "A paragraph with no punctuation",
]


class Remembering:
    """A model that reads each pair once, for all the tables and for the ensembles that it is in."""

    def __init__(self, model):
        self.policy, self._model, self._read = model.policy, model, {}

    def logits(self, pairs, truncate=False):
        pairs = list(pairs)
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._read]
        self._read.update(zip(new, self._model.logits(new), strict=True))
        return map(self._read.get, pairs)


def load(source, models):
    reader = Reader.load(source)
    if ensemble := reader.run.ensemble:
        members = [load(member, models).model for member in ensemble.members]
        reader.model = dataclasses.replace(reader.model, members=members)
    else:
        reader.model = models.setdefault(source, Remembering(reader.model))
    return reader


def f1(reader, examples, least=0.0):
    asked = [e.question for e in examples], [e.context for e in examples]
    found = zip(examples, reader.answer_batch(*asked, min_confidence=least), strict=True)
    return metrics.score(examples, {e.id: x[0].text if x else "" for e, x in found})["f1"]


def measure(reader, dev, squad2, nq, addsent, covid):
    papers, score = confidence.sample(covid, PAPERS), reader.run.dev_score()
    return {
        "digest": reader.run.digest(),
        "calibration": dataclasses.asdict(reader.policy.calibration),
        "scores": {
            "SQuAD 1.1 EM": score.exact_match,
            "SQuAD 1.1": score.f1,
            "SQuAD 2.0": f1(reader, squad2, LOW_CONFIDENCE),
            "Natural Questions": f1(reader, [example for example in nq if example.answers]),
            "AddSent": f1(reader, addsent),
            "COVID-QA": f1(reader, papers),
        },
        "confidence": confidence.measure(reader, dev, squad2, papers, QUESTIONS, IN_DOCUMENTS),
        "robustness": robustness.measure(reader, dev, QUESTIONS, CHANGES),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(READERS))
    parser.add_argument("--squad", default="squad")
    parser.add_argument("--squad2", default="squad2")
    parser.add_argument("--nq", required=True, help="the dev set of QED")
    parser.add_argument("--addsent", required=True)
    parser.add_argument("--covid", required=True)
    given, models = parser.parse_args(), {}
    files = given.squad, given.squad2, given.nq, given.addsent, given.covid
    data = [read_labelled(file, False) for file in files]
    RECORDS.mkdir(exist_ok=True)
    for name in given.names:
        reader = load(f"pretrained:{name}", models)
        add_dev_score(reader.run, reader.model, data[0], Path(given.squad).name)
        reader.run.predictions_file().unlink()  # they are SQuAD's text
        record = measure(reader, *data)
        (RECORDS / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")
        print(name, record["scores"], flush=True)


if __name__ == "__main__":
    main()
