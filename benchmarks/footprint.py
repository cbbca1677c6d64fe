"""A reader's cold start, its time on long documents, and its memory over many calls.

python benchmarks/footprint.py [--run_dir=D --data_file=F --calls=N]
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from workers import kilobytes

from qa_zoo import Reader
from qa_zoo.data.splits import read_labelled
from qa_zoo.report.tables import print_table

REPEATS, THREADS, READINGS = 5, 2, 5


def cold_start(run_dir, example):
    flags = f"--run_dir={run_dir}", f"--question={example.question}", f"--context={example.context}"
    times, peak = [], 0
    for _ in range(REPEATS):
        started = time.perf_counter()
        command = [sys.executable, "-m", "qa_zoo", "predict", *flags]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, kilobytes(process.pid, "VmHWM"))
            time.sleep(0.005)
        assert process.returncode == 0
        times.append(time.perf_counter() - started)
    return [{"qa-zoo predict (s)": statistics.median(times), "peak memory (MB)": peak // 1024}]


def long_documents(reader, examples):
    words = " ".join(dict.fromkeys(example.context for example in examples)).split()
    times = {length: [] for length in (1_000, 10_000, 100_000) if length <= len(words)}
    for _ in range(REPEATS):
        for length, seconds in times.items():
            document, started = " ".join(words[:length]), time.perf_counter()
            reader.answer(examples[0].question, document)
            seconds.append(time.perf_counter() - started)
    medians = [statistics.median(seconds) for seconds in times.values()]
    return [
        {"words": length, "ms": 1000 * now, "ratio": before and now / before}
        for length, before, now in zip(times, [None, *medians], medians, strict=False)
    ]


def many_calls(reader, examples, calls):
    def ask(number):
        seeded = random.Random(number)
        example = seeded.choice(examples)
        reader.answer(example.question, example.context[: seeded.randint(20, 2000)])

    rows, step = [], calls // READINGS
    with ThreadPoolExecutor(THREADS) as pool:
        for done in range(step, calls + 1, step):
            list(pool.map(ask, range(done - step, done)))
            rows.append({"calls": done, "memory (MB)": kilobytes(os.getpid(), "VmRSS") // 1024})
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run_dir", default="pretrained:bidaf_plus")
    parser.add_argument("--data_file", default="squad")
    parser.add_argument("--calls", type=int, default=50_000)
    arguments = parser.parse_args()
    examples = read_labelled(arguments.data_file, False)
    for rows in (
        cold_start(arguments.run_dir, examples[0]),
        long_documents(Reader.load(arguments.run_dir), examples),
        many_calls(Reader.load(arguments.run_dir), examples, arguments.calls),
    ):
        print_table(rows, "markdown")
        print()


if __name__ == "__main__":
    main()
