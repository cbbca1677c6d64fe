"""Training speed of `bidaf` on real SQuAD batches, against stock Keras and plain PyTorch.

    pip install torch
    python benchmarks/train.py [--train_file=F --word_vectors=V]
    python benchmarks/train.py --native    # against --recurrence=native instead; needs a compiler
    KERAS_BACKEND=jax python benchmarks/train.py --batch_size=256 --steps=40    # on a GPU

Each row has a process of its own, for its peak memory. They take turns on the same batches, so a
machine that slows down slows all of them. A step includes the optimizer's update.
"""

import argparse
import os
import shutil
import statistics
import time

import numpy as np
from workers import Worker

from qa_zoo import Config
from qa_zoo.data.splits import read_examples
from qa_zoo.report.tables import print_table
from qa_zoo.storage.runs import TABLE
from qa_zoo.system import framework
from qa_zoo.training.batches import Batches
from qa_zoo.training.inputs import starting_point

STOCK = "stock Keras LSTM, float32, padded to 350"
DEFAULT = {"qa_zoo": {}, "qa_zoo, float32": {"precision": "float32"}}
NATIVE = {f"{name}, native": row | {"recurrence": "native"} for name, row in DEFAULT.items()}
OTHERS = {
    STOCK: {"precision": "float32", "recurrence": "stock"},
    "PyTorch, packed": {"packed": True, "bfloat16": False},
    "PyTorch, padded": {"packed": False, "bfloat16": False},
    "PyTorch, padded, bfloat16": {"packed": False, "bfloat16": True},
}
ROWS = DEFAULT | NATIVE | OTHERS


def keras_step(config, table, settings):
    framework.start()
    from qa_zoo.training.session import make_step

    config = config.replace(**{"precision": framework.best_precision()} | settings)
    step = make_step(config, config.max_steps)
    step.start_from({TABLE: table})
    return lambda batch: step(batch, 1.0)[0], f"{config.precision} on {framework.hardware()}"


def padded(batch, lengths):
    return batch | {
        name: np.pad(batch[name][:, :n], [(0, 0), (0, max(n - batch[name].shape[1], 0))])
        for name, n in zip(("context_ids", "question_ids"), lengths, strict=True)
    }


def trainer(name, config, table, batches):
    """A function that times one pass over the batches."""
    if name.startswith("PyTorch"):
        from torch_bidaf import make_step

        step, device = make_step(config, table, **ROWS[name])
        longest = [
            [(b[k] != 0).sum(1).max() for k in ("context_ids", "question_ids")] for b in batches
        ]
        batches = list(map(padded, batches, longest))
    else:
        step, device = keras_step(config, table, ROWS[name])
    if name == STOCK:
        batches = [padded(b, (config.context_length, config.question_length)) for b in batches]

    def one_pass():
        started = time.perf_counter()
        losses = [step(batch) for batch in batches]
        assert np.isfinite(losses).all()
        return time.perf_counter() - started, device

    return one_pass


def typical_batches(batches, count):
    """Batches at evenly spaced quantiles of an epoch's lengths."""
    lengths = [batches[i]["context_ids"].shape[1] for i in range(batches.steps_per_epoch)]
    quantiles = (np.arange(count) + 0.5) / count
    return [batches[i] for i in np.argsort(lengths)[(quantiles * len(lengths)).astype(int)]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--train_file", default="squad")
    parser.add_argument("--word_vectors", default="glove.6B.100d")
    parser.add_argument("--batch_size", type=int, default=80)
    parser.add_argument("--steps", type=int, default=6, help="batches in a repeat")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--native", action="store_true", help="in place of stock Keras and PyTorch")
    arguments = parser.parse_args()

    config = Config(
        "bidaf",
        batch_size=arguments.batch_size,
        word_vectors=arguments.word_vectors,
        dropout_sites="all",  # as in torch_bidaf.py
    )
    examples = read_examples(arguments.train_file, "train", strict=False)
    config, vocabulary, weights = starting_point(config, examples)
    table = weights["embedding/table"]
    on_jax = os.environ.get("KERAS_BACKEND") == "jax"
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the rows share one GPU
    batches = Batches(examples, config, vocabulary, few_shapes=on_jax)
    batches = typical_batches(batches, arguments.steps)

    has_bfloat16 = framework.cpu_has_bfloat16() or shutil.which("nvidia-smi")
    chosen = DEFAULT | (NATIVE if arguments.native else OTHERS)
    names = [name for name, row in chosen.items() if has_bfloat16 or not row.get("bfloat16")]
    workers = {name: Worker(trainer, name, config, table, batches) for name in names}
    seconds, devices = {name: [] for name in names}, {}
    for _ in range(1 + arguments.repeats):
        for name, worker in workers.items():
            elapsed, devices[name] = worker()
            seconds[name].append(elapsed)

    count = sum(np.count_nonzero(batch["weight"]) for batch in batches)
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    rows = [
        {
            "row": name,
            "examples/s": round(count / medians[name]),
            "range": f"{count / max(times[1:]):.0f}-{count / min(times[1:]):.0f}",
            "qa_zoo's ratio": medians[name] / medians["qa_zoo"],
            "compile (s)": round(max(times[0] - medians[name], 0)),
            "peak memory (MB)": workers[name].peak_megabytes(),
        }
        for name, times in seconds.items()
    ]
    print_table(rows, "markdown")
    print(f"\nqa_zoo: {devices['qa_zoo']}. PyTorch: {devices.get('PyTorch, packed', 'not run')}.")


if __name__ == "__main__":
    main()
