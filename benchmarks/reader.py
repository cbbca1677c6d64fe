"""How well a reader answers among other paragraphs, and how far its score can be trusted.

    python benchmarks/reader.py [--run_dir=D --data_file=F --every=N]

Each question is asked of its own paragraph, and of one text that joins that paragraph and four
others of its article in a random order.
"""

import argparse
import random
from collections import defaultdict

import numpy as np

from qa_zoo import Reader, metrics
from qa_zoo.data.splits import read_labelled
from qa_zoo.report.tables import print_table

OTHERS = 4
SCORE_EDGES = (0, 0.1, 0.2, 0.4, 0.6, 0.8, 1)


def among_others(examples):
    paragraphs, seeded, joined = defaultdict(dict), random.Random(0), {}
    for example in examples:
        paragraphs[example.article][example.context] = None
    for texts in paragraphs.values():
        for own in texts:
            others = [text for text in texts if text != own]
            chosen = [own, *seeded.sample(others, min(OTHERS, len(others)))]
            seeded.shuffle(chosen)
            joined[own] = "\n\n".join(chosen)
    return joined


def ask(reader, examples, contexts):
    """Each question's answer score, exact match and F1."""
    found = reader.answer_batch([e.question for e in examples], contexts, no_answer_threshold=1)
    return np.array(
        [
            [answer.score]
            + [
                100 * max(metric(answer.text, gold.text) for gold in example.answers)
                for metric in (metrics.exact_match, metrics.f1)
            ]
            for example, [answer] in zip(examples, found, strict=True)
        ]
    )


def means(results):
    return {"exact_match": results[:, 1].mean(), "f1": results[:, 2].mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run_dir")
    parser.add_argument("--data_file", default="squad")
    parser.add_argument("--every", type=int, default=1, help="ask every Nth question")
    arguments = parser.parse_args()
    reader, examples = Reader.load(arguments.run_dir), read_labelled(arguments.data_file, False)
    joined, examples = among_others(examples), examples[:: arguments.every]
    alone = ask(reader, examples, [example.context for example in examples])
    among = ask(reader, examples, [joined[example.context] for example in examples])
    contexts = {"its paragraph": alone, f"among {OTHERS} others": among}
    print_table([{"context": name, **means(r)} for name, r in contexts.items()], "markdown")

    bins = np.digitize(alone[:, 0], SCORE_EDGES[1:-1])
    rows = [
        {
            "score": f"{SCORE_EDGES[i]} to {SCORE_EDGES[i + 1]}",
            "questions (%)": 100 * np.mean(bins == i),
            **means(alone[bins == i]),
        }
        for i in np.unique(bins)
    ]
    print()
    print_table(rows, "markdown")


if __name__ == "__main__":
    main()
