"""Time to the first step, and peak memory, of train.py on a data set and on ten times as much.

    python benchmarks/startup.py [--train_file=F --word_vectors=V]

Each copy of the data has texts of its own, so that nothing is tokenized once for all copies.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from workers import kilobytes

from qa_zoo.data.formats.squad import to_squad
from qa_zoo.data.splits import read_examples
from qa_zoo.data.vectors.sources import read_vectors
from qa_zoo.report.tables import print_table
from qa_zoo.storage.runs import Run
from qa_zoo.system.writing import write_json

STEPS = 40


def write_copies(source, copies, path):
    examples = read_examples(source, "train", strict=False)
    more = [
        replace(e, id=f"{n}-{e.id}", question=f"{e.question} {n}", context=f"{e.context} {n}")
        for n in range(1, copies)
        for e in examples
    ]
    write_json(path, to_squad(examples + more))
    return len(examples) * copies


def measure(questions, train_file, word_vectors, run_dir):
    flags = [f"--train_file={train_file}", f"--word_vectors={word_vectors}", f"--run_dir={run_dir}"]
    command = [sys.executable, "-m", "qa_zoo", "train", "--dev_file=none", f"--max_steps={STEPS}"]
    started = time.perf_counter()
    process = subprocess.Popen(command + flags, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    next(line for line in process.stderr if re.match(rb"step 1/", line))
    first_step = time.perf_counter() - started
    peak = 0
    while process.poll() is None:  # a child's rusage would count this process's memory too
        peak = max(peak, kilobytes(process.pid, "VmHWM"))
        time.sleep(0.2)
    progress = Run.open(run_dir).progress()
    return {
        "questions": questions,
        "first step (s)": first_step,
        "ms a question": 1000 * first_step / questions,
        "peak memory (MB)": peak // 1024,
        "kB a question": peak / questions,
        f"{STEPS} steps (s)": progress.seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--train_file", default="squad")
    parser.add_argument("--word_vectors", default="glove.6B.100d")
    arguments = parser.parse_args()
    read_vectors(arguments.word_vectors)  # the figures are for a second run, with these cached
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            data, run_dir = Path(folder, f"{copies}.json"), Path(folder, f"run-{copies}")
            questions = write_copies(arguments.train_file, copies, data)
            rows.append(measure(questions, data, arguments.word_vectors, run_dir))
    print_table(rows, "markdown")


if __name__ == "__main__":
    main()
