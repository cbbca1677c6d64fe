"""Text in to answer out on real dev questions: our engines against DistilBERT.

    pip install torch transformers
    python benchmarks/predict.py [--run_dir=D --data_file=F]

Each row has a process of its own and may use every core. The rows take turns: in a round each
answers the same random questions, first some one at a time and then all as a batch. The sample is
of questions, not of paragraphs, so that few of them share a context.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import distilbert
import numpy as np
from workers import Worker

from qa_zoo import Reader, metrics
from qa_zoo.data.splits import read_labelled
from qa_zoo.report.tables import print_table
from qa_zoo.system import framework


def load_reader(folder):
    reader = Reader.load(folder)
    return lambda *asked: [a.text for [a] in reader.answer_batch(*asked, no_answer_threshold=1)]


def load_saved_model(folder):
    framework.start()
    import tensorflow as tf

    model = tf.saved_model.load(folder)

    def answer(questions, contexts):
        found = model.signatures["serving_default"](
            question=tf.constant(questions), context=tf.constant(contexts)
        )
        return [text.decode() for text in found["answer"].numpy()]

    return answer


def prepare(run_dir, folder):
    """Each row's loader, its folder and its other arguments."""

    def export(name, *flags):
        flags = f"--run_dir={run_dir}", f"--output_dir={folder / name}", *flags
        command = [sys.executable, "-m", "qa_zoo", "export", *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return folder / name

    plain, int8 = distilbert.prepare(folder)
    return {
        "qa_zoo, ONNX int8": (load_reader, export("int8", "--format=onnx", "--quantize=int8")),
        "qa_zoo, ONNX float32": (load_reader, export("onnx", "--format=onnx")),
        "qa_zoo, SavedModel": (load_saved_model, export("saved_model")),
        "qa_zoo, Keras": (load_reader, export("keras", "--format=compact")),
        "DistilBERT, ONNX int8": (distilbert.load, int8, "int8"),
        "DistilBERT, PyTorch bfloat16": (distilbert.load, plain, "bfloat16"),
        "DistilBERT, PyTorch float32": (distilbert.load, plain, "float32"),
    }


def timed(load, *arguments):
    """A function that answers each of some batches, and says how long each took."""
    answer = load(*arguments)

    def one(batch):
        started = time.perf_counter()
        texts = answer([e.question for e in batch], [e.context for e in batch])
        return time.perf_counter() - started, texts

    return lambda batches: list(map(one, batches))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run_dir", default="pretrained")
    parser.add_argument("--data_file", default="squad")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--batch", type=int, default=200, help="questions in a round")
    parser.add_argument("--single", type=int, default=60, help="of them also asked one at a time")
    arguments = parser.parse_args()
    rounds, size = arguments.rounds, arguments.batch
    examples = random.Random(0).sample(
        read_labelled(arguments.data_file, False), (rounds + 1) * size
    )
    warm_up, examples = examples[:size], examples[size:]

    workers, cold, megabytes = {}, {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for name, row in prepare(arguments.run_dir, Path(folder)).items():
            started = time.perf_counter()
            workers[name] = Worker(timed, *row)
            workers[name]([warm_up[:1]])
            cold[name] = time.perf_counter() - started
            megabytes[name] = sum(path.stat().st_size for path in row[1].rglob("*")) / 1e6
            workers[name]([warm_up, *([e] for e in warm_up[: arguments.single])])
        singles, speeds, predictions = defaultdict(list), defaultdict(list), defaultdict(dict)
        for first in range(0, len(examples), size):
            batch = examples[first : first + size]
            for name, worker in workers.items():
                *alone, (seconds, texts) = worker(
                    [*([e] for e in batch[: arguments.single]), batch]
                )
                singles[name] += [1000 * elapsed for elapsed, _ in alone]
                speeds[name].append(size / seconds)
                predictions[name] |= {e.id: text for e, text in zip(batch, texts, strict=True)}

    rows = [
        {
            "row": name,
            "f1": metrics.score(examples, predictions[name])["f1"],
            "p50 (ms)": np.percentile(singles[name], 50),
            "p99 (ms)": np.percentile(singles[name], 99),
            "questions/s": statistics.median(speeds[name]),
            "range": f"{min(speeds[name]):.0f}-{max(speeds[name]):.0f}",
            "cold start (s)": cold[name],
            "peak memory (MB)": worker.peak_megabytes(),
            "on disk (MB)": round(megabytes[name]),
        }
        for name, worker in workers.items()
    ]
    print_table(rows, "markdown")

    def best(prefix, key, choose):
        return choose(row[key] for row in rows if row["row"].startswith(prefix))

    ratios = {
        "throughput, fastest rows": best("qa_zoo", "questions/s", max)
        / best("DistilBERT", "questions/s", max),
        "p50, fastest rows": best("DistilBERT", "p50 (ms)", min) / best("qa_zoo", "p50 (ms)", min),
        "throughput, SavedModel to PyTorch": best("qa_zoo, SavedModel", "questions/s", max)
        / best("DistilBERT, PyTorch", "questions/s", max),
    }
    print()
    print_table([{"measure": name, "ratio": ratio} for name, ratio in ratios.items()], "markdown")
    print(f"\n{len(examples):,} questions on {framework.hardware()}.")


if __name__ == "__main__":
    main()
