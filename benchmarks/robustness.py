"""What a reader loses when the same questions and paragraphs are written as people write them.

    python benchmarks/robustness.py [--run_dir=D --data_file=F --questions=N]

Each row asks one seeded sample again with one change, and gives the paired change in F1 with its
95% interval. Answers are scored after the change to their spelling has been undone.
"""

import argparse
import random
import re
import textwrap

import numpy as np

from qa_zoo import Reader, metrics
from qa_zoo.data.splits import read_labelled
from qa_zoo.report.tables import print_table

WIDTH = 72
LIGATURES = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ"}
SMALL_WORDS = re.compile(
    r"\b(a|an|the|of|in|on|at|to|for|by|with|from|as|is|are|was|were|be|been|do|does|did|has|have|"
    r"had|it|its|this|that|what|which|who|whom|when|where|why|how)\b|\?",
    re.IGNORECASE,
)


def same(text):
    return text


def no_mark(question):
    return question.rstrip("? ")


def title_case(text):
    return re.sub(r"(?<![\w'])\w", lambda found: found[0].upper(), text)


def typo(question):
    """Two letters swapped in the middle of the longest word."""
    word = max(re.findall(r"\w+", question), key=len, default="")
    i = len(word) // 2
    return (
        question.replace(word, word[: i - 1] + word[i] + word[i - 1] + word[i + 1 :], 1)
        if i
        else question
    )


def keywords(question):
    return " ".join(SMALL_WORDS.sub(" ", question).split()) or question


def wrapped(text):
    return textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)


def hyphenated(text):
    """Wrapped, with a long word that doesn't fit broken by a hyphen."""
    lines = [""]
    for word in text.split():
        room = WIDTH - len(lines[-1]) - 1
        if len(word) <= room:
            lines[-1] = f"{lines[-1]} {word}".lstrip()
        elif word.isalpha() and (cut := min(room - 1, len(word) - 3)) >= 3:
            lines[-1:] = [f"{lines[-1]} {word[:cut]}-", word[cut:]]
        else:
            lines.append(word)
    return "\n".join(lines)


def soft_hyphens(text):
    return re.sub(r"\b([a-zA-Z]{3})(?=[a-z]{4})", "\\1\xad", text)


def ligatures(text):
    return re.sub("|".join(LIGATURES), lambda found: LIGATURES[found[0]], text)


def no_punctuation(text):
    return re.sub(r"""[.,;:!?]+(?!\w)|["()]""", "", text)


def as_first_written(answer):
    for letters, ligature in LIGATURES.items():
        answer = answer.replace(ligature, letters)
    return answer.replace("\xad", "").replace("-\n", "")


CHANGES = {  # to the question, and to the paragraph
    "No question mark": (no_mark, same),
    "A lower-case question with no mark": (lambda text: no_mark(text.lower()), same),
    "All in lower case": (str.lower, str.lower),
    "All in capitals": (str.upper, str.upper),
    "A paragraph in Title Case": (same, title_case),
    "A typo in the question": (typo, same),
    "Keywords only": (keywords, same),
    "Hard wraps": (same, wrapped),
    "Hyphens at line ends": (same, hyphenated),
    "Soft hyphens in long words": (same, soft_hyphens),
    "Ligatures": (same, ligatures),
    "A paragraph with no punctuation": (same, no_punctuation),
}


def f1_scores(reader, examples, ask=same, write=same):
    questions, contexts = [ask(e.question) for e in examples], [write(e.context) for e in examples]
    found = reader.answer_batch(questions, contexts, no_answer_threshold=1)
    texts = [as_first_written(answers[0].text) if answers else "" for answers in found]
    return 100 * np.array(
        [
            max(metrics.f1(text, gold.text) for gold in example.answers)
            for text, example in zip(texts, examples, strict=True)
        ]
    )


def measure(reader, examples, questions, changes=CHANGES):
    examples = [example for example in examples if example.answers]
    examples = random.Random(0).sample(examples, min(questions, len(examples)))
    clean, rows = f1_scores(reader, examples), []
    for name in changes:
        difference = f1_scores(reader, examples, *CHANGES[name]) - clean
        mean, margin = difference.mean(), 1.96 * difference.std(ddof=1) / len(examples) ** 0.5
        interval = {"f1_difference_low": mean - margin, "f1_difference_high": mean + margin}
        rows.append({"change": name, "f1": clean.mean() + mean, "f1_difference": mean, **interval})
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run_dir")
    parser.add_argument("--data_file", default="squad")
    parser.add_argument("--questions", type=int, default=1000, help="the size of the sample")
    arguments = parser.parse_args()
    reader, examples = Reader.load(arguments.run_dir), read_labelled(arguments.data_file, False)
    print_table(measure(reader, examples, arguments.questions), "markdown")


if __name__ == "__main__":
    main()
