"""How well and how fast `qa-zoo ask` answers from files.

    python benchmarks/documents.py fit [--write]    the ranking's weights, F1 and calibration
    python benchmarks/documents.py formats          plain text against HTML and PDF
    python benchmarks/documents.py scale            time and memory against the collection's size
    python benchmarks/documents.py manuals --folder=F    model-written questions on real manuals

The first three make a file of each article of --data_file. docs/documents.md has the results, and
says how to make the folder of manuals.
"""

import argparse
import dataclasses
import html
import json
import os
import random
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
from article_pdf import article_pdf

from qa_zoo import metrics
from qa_zoo.answering.calibration import RIGHT_F1
from qa_zoo.answering.reader import Reader
from qa_zoo.answering.spans import best_spans
from qa_zoo.data.downloads import resolve_data
from qa_zoo.data.splits import read_labelled
from qa_zoo.documents import formats, ranking
from qa_zoo.documents.asking import MIN_CONFIDENCE, PASSAGES, Asker
from qa_zoo.documents.index import Index
from qa_zoo.report.tables import print_table
from qa_zoo.storage.runs import Run

QUESTIONS = Path(__file__).with_name("manual_questions.jsonl")
RIDGE = 0.3


def articles_of(examples):
    """Each article's paragraphs, with their numbers."""
    articles = defaultdict(dict)
    for example in examples:
        articles[example.article].setdefault(example.context, len(articles[example.article]))
    return articles


def write_articles(articles, folder, form="txt"):
    """In plain text, paragraph N is on line 4 + 2N."""
    folder.mkdir()
    for number, (name, texts) in enumerate(articles.items()):
        title, paragraphs = name.replace("_", " "), [" ".join(text.split()) for text in texts]
        if form == "pdf":
            content = article_pdf(title, paragraphs)
        elif form == "html":
            body = "\n".join(f"<p class=text>{html.escape(text)}</p>" for text in paragraphs)
            menu = "<script>let who = 'nobody'</script><nav><a href=/>Main page</a></nav>"
            content = f"<!doctype html>{menu}<h1>{html.escape(title)}</h1>\n{body}".encode()
        else:
            content = "\n\n".join([f"{title}\n=====", *paragraphs]).encode()
        (folder / f"{number}.{form}").write_bytes(content)
    return folder


def sample_of(examples, count):
    answerable = [example for example in examples if example.answers]
    return random.Random(0).sample(answerable, min(count, len(answerable)))


def f1_of(text, example):
    return max(metrics.f1(text, gold.text) for gold in example.answers)


def fit(arguments, work):
    """Each question is asked twice: of all the files, and of all but its own paragraph."""
    examples, run = read_labelled(arguments.data_file, False), Run.open(arguments.run_dir)
    articles, asker = articles_of(examples), Asker(Reader(run))
    index, numbers = Index(write_articles(articles, work / "txt")), list(articles)
    halves, found_own = ([], []), []
    for example in sample_of(examples, arguments.questions or 600):
        number = numbers.index(example.article)
        own = (f"{number}.txt", 4 + 2 * articles[example.article][example.context])
        found = index.search(example.question, PASSAGES + 1)
        spans = asker.spans(found)
        is_own = [
            Path(hit.file).name == own[0] and own[1] in dict(hit.passage.body.places).values()
            for hit in found.hits
        ]
        found_own.append(any(is_own[:PASSAGES]))
        pair = []
        for kept in (range(len(is_own)), [at for at, it in enumerate(is_own) if not it]):
            part = dataclasses.replace(found, hits=[found.hits[at] for at in kept[:PASSAGES]])
            its_spans = [spans[at] for at in kept[:PASSAGES]]
            offered = ranking.candidates(part, its_spans, asker.reader.policy)
            pair.append([(one, f1_of(one.text, example)) for one in offered])
        halves[number % 2].append((example, *pair))

    fitted = fitted_weights([offers for _, *pair in halves[0] for offers in pair if offers])
    held_out = [example for example, _, _ in halves[1]]
    print(f"Fitted on {len(halves[0])} questions, and scored on {len(held_out)} of other articles.")
    print(f"Its paragraph is among those read for {100 * np.mean(found_own):.1f}% of both halves.")
    print(f"Asked of their own paragraphs, the scored ones get {own_f1(asker, held_out):.1f} F1.")
    choices = {"default": ranking.DEFAULT_WEIGHTS, "the run's": asker.weights, "fitted": fitted}
    print_table([{"weights": n} | scores(halves[1], w) for n, w in choices.items()], "markdown")
    print(fitted)
    if arguments.write:
        ranking.write_weights(run.path, fitted)
        print(f"Wrote {run.path / ranking.WEIGHTS_FILE}")


def own_f1(asker, examples):
    logits = asker.reader.model.logits((example.question, example.context) for example in examples)
    most = asker.reader.policy.max_answer_tokens
    return 100 * statistics.mean(
        f1_of(example.context[span.start : span.end], example)
        for example, read in zip(examples, logits, strict=True)
        for span in best_spans(example.context, read, most)
    )


def fitted_weights(asked):
    """The weights' direction makes a right span win among its question's. Their scale and bias are
    then fitted on the winners alone, because the best of many spans looks better than it is."""
    tables = [np.array([one.evidence.numbers() for one, _ in offers]) for offers in asked]
    labels = [np.array([f1 >= RIGHT_F1 for _, f1 in offers]) for offers in asked]
    weights = choice_weights(tables, labels)
    winners = [(x @ weights).argmax() for x in tables]
    scale, bias = choice_weights(
        [np.array([[x[at] @ weights, 1]]) for x, at in zip(tables, winners, strict=True)],
        [y[[at]] for y, at in zip(labels, winners, strict=True)],
    )
    weights *= scale
    weights[-1] += bias
    return ranking.Evidence(*(round(float(weight), 3) for weight in weights))


def choice_weights(tables, labels):
    """A softmax over each table's rows and a row of zeros, which is right when no other is. With
    one row a table, that is logistic regression. By Newton's method."""
    tables = [np.vstack([x, np.zeros(x.shape[1])]) for x in tables]
    labels = [np.append(y, not y.any()) for y in labels]
    weights = np.zeros(tables[0].shape[1])
    for _ in range(30):
        slope, curvature = RIDGE * weights, RIDGE * np.eye(len(weights))
        for x, right in zip(tables, labels, strict=True):
            p = np.exp(x @ weights)
            p /= p.sum()
            slope += (p - p * right / (p @ right)) @ x
            curvature += (x.T * p) @ x - np.outer(p @ x, p @ x)
        step = np.linalg.solve(curvature, slope)
        weights -= step / max(np.abs(step).max(), 1.0)
    return weights


def scores(half, weights):
    def winner(offers):
        return max(((one.chance(weights), f1) for one, f1 in offers), default=(0, 0))

    whole, without = (np.array([winner(row[column]) for row in half]) for column in (1, 2))
    chance, f1 = np.concatenate([whole, without]).T
    gaps = np.bincount((chance * 10).astype(int), chance - (f1 >= RIGHT_F1))
    right, shown = whole[:, 1] >= RIGHT_F1, whole[:, 0] >= MIN_CONFIDENCE
    misled = (without[:, 0] >= MIN_CONFIDENCE) & (without[:, 1] < RIGHT_F1)
    return {
        "f1": 100 * whole[:, 1].mean(),
        "standard error": 100 * whole[:, 1].std() / len(whole) ** 0.5,
        "calibration error": np.abs(gaps).sum() / len(chance),
        "right answers kept (%)": 100 * shown[right].mean(),
        "right, of those shown (%)": 100 * right[shown].mean(),
        "wrong answer without its paragraph (%)": 100 * misled.mean(),
    }


class Remembering:
    """A model that reads a passage once for a question, whichever format it came from."""

    def __init__(self, model):
        self.model, self.known = model, {}

    def logits(self, pairs):
        pairs = list(pairs)
        new = [pair for pair in pairs if pair not in self.known]
        self.known.update(zip(new, self.model.logits(new), strict=True))
        return [self.known[pair] for pair in pairs]


def compare_formats(arguments, work):
    examples, asker = (
        read_labelled(arguments.data_file, False),
        Asker(Reader.load(arguments.run_dir)),
    )
    asker.reader.model = Remembering(asker.reader.model)
    rows, results = [], {}
    for form in ("txt", "html", "pdf"):
        index = Index(write_articles(articles_of(examples), work / form, form))
        results[form] = 100 * np.array(
            [
                sum(
                    f1_of(a.text, example) for a in asker.ask(index, example.question, 1, 0).answers
                )
                for example in sample_of(examples, arguments.questions or 300)
            ]
        )
        change = results[form] - results["txt"]
        rows.append(
            {"format": form, "passages": index.size(), "f1": results[form].mean()}
            | {"change": change.mean(), "standard error": change.std() / len(change) ** 0.5}
        )
    print_table(rows, "markdown")


def scale(arguments, work):
    """Larger collections add copies of the articles with each paragraph's words shuffled, so every
    word is as common as before, and matches as many times more passages."""
    examples = read_labelled(arguments.data_file, False)
    articles, seeded = articles_of(examples), random.Random(0)
    questions = [example.question for example in sample_of(examples, arguments.questions or 100)]
    folders, rows = [write_articles(articles, work / "0")], []
    for copies in arguments.copies:
        while len(folders) < copies:
            shuffled = {
                name: [" ".join(seeded.sample(t.split(), len(t.split()))) for t in texts]
                for name, texts in articles.items()
            }
            folders.append(write_articles(shuffled, work / str(len(folders))))
        row = in_new_process(time_indexing, folders)
        row |= in_new_process(time_questions, folders, arguments.run_dir, questions)
        rows.append(
            row | {"times the first": row["question (ms)"] / [*rows, row][0]["question (ms)"]}
        )
    print_table(rows, "markdown")


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def time_indexing(folders):
    began, index = time.perf_counter(), Index(folders)
    seconds = time.perf_counter() - began
    return {"passages": index.size(), "indexing (s)": seconds, "indexing (MB)": peak_megabytes()}


def time_questions(folders, run_dir, questions):
    """The median time, which includes looking at every file for changes."""
    asker, seconds = Asker(Reader.load(run_dir)), []
    with mock.patch.object(formats, "read_document", wraps=formats.read_document) as reading:
        index = Index(folders)
        for question in questions:
            began = time.perf_counter()
            asker.ask(index, question, 1, MIN_CONFIDENCE)
            seconds.append(time.perf_counter() - began)
    return {
        "files parsed again": reading.call_count,
        "asking (MB)": peak_megabytes(),
        "question (ms)": 1000 * statistics.median(seconds),
    }


def manuals(arguments, work):
    """An answer is right if it holds a reference answer's words, or shares half of them."""
    if not arguments.folder:
        raise SystemExit("manuals needs --folder")
    asker, index, counts = Asker(Reader.load(arguments.run_dir)), Index(arguments.folder), {}
    for line in arguments.questions_file.read_text().splitlines():
        question, golds = json.loads(line).values()
        answers = asker.ask(index, question, 3, 0).answers
        right = [any(is_right(answer.text, gold) for gold in golds) for answer in answers]
        is_shown = bool(answers) and answers[0].confidence >= MIN_CONFIDENCE
        outcome = ("right" if right[0] else "wrong") if is_shown else "declined"
        facts = {name: name == outcome for name in ("right", "wrong", "declined")}
        facts |= {"best guess right": any(right[:1]), "right in the best 3": any(right)}
        total = counts.setdefault("answerable" if golds else "unanswerable", defaultdict(int))
        for name, holds in {"questions": True, **facts}.items():
            total[name] += holds
        if arguments.verbose:
            print(f"{outcome}: {question} {golds}")
            for answer in answers:
                print(f"    {answer.confidence:.2f} {answer.text!r} in {answer.source}")
    print_table([{"kind": kind, **total} for kind, total in counts.items()], "markdown")


def is_right(text, gold):
    holds = f" {' '.join(metrics.words(gold))} " in f" {' '.join(metrics.words(text))} "
    return holds or metrics.f1(text, gold) >= RIGHT_F1


def main():
    jobs = {"fit": fit, "formats": compare_formats, "scale": scale, "manuals": manuals}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--run_dir")
    parser.add_argument("--data_file", default="squad")
    parser.add_argument("--questions", type=int, help="default: fit 600, formats 300, scale 100")
    parser.add_argument("--write", action="store_true", help="fit: keep the weights in the run")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10, 100], help="scale")
    parser.add_argument("--folder", help="manuals: the files")
    parser.add_argument("--questions_file", type=Path, default=QUESTIONS, help="manuals")
    parser.add_argument("--verbose", action="store_true", help="manuals: print each answer")
    arguments = parser.parse_args()
    if arguments.job != "manuals":
        arguments.data_file = str(resolve_data(arguments.data_file, "dev"))
    with tempfile.TemporaryDirectory() as work:
        os.environ["QA_ZOO_CACHE"] = work  # for the indexes, now that the data is at hand
        jobs[arguments.job](arguments, Path(work))


if __name__ == "__main__":
    main()
