"""The server's throughput under many clients, against the Reader's own on batches.

    python benchmarks/serving.py [--run_dir=D --data_file=F --clients=16 --questions=N --rounds=R]

It starts `qa-zoo serve` on a free loopback port. Each client sends one question a request and waits
for its answer. The Reader and the server take turns, so that both meet the same machine.
Then one short question is timed alone, beside two long requests, and after their clients have gone.
"""

import argparse
import http.client
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from qa_zoo import Reader
from qa_zoo.data.splits import read_labelled
from qa_zoo.report.tables import print_table


def client(port, waiting):
    """Each request's example, seconds, and answer; None for an error."""
    results = []
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        for example in waiting:
            row = {"question": example.question, "context": example.context}
            began, body = time.perf_counter(), json.dumps({"instances": [row]}).encode()
            connection.request("POST", "/v1/models/default:predict", body)
            [output] = json.load(connection.getresponse()).get("predictions", [{}])
            results.append((example.id, time.perf_counter() - began, output.get("answer")))
    return results


def cpu_seconds(server):
    """Of the server and this process together. Unlike the clock, it holds on a busy machine."""
    user, system = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return time.process_time() + (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def one_round(reader, server, port, examples, clients):
    began, used = time.perf_counter(), [cpu_seconds(server)]
    found = reader.answer_batch([e.question for e in examples], [e.context for e in examples])
    middle, waiting = time.perf_counter(), iter(examples)
    used.append(cpu_seconds(server))
    with ThreadPoolExecutor(clients) as pool:
        parts = list(pool.map(client, [port] * clients, [waiting] * clients))
    own, served = middle - began, time.perf_counter() - middle
    used.append(cpu_seconds(server))
    expected = {e.id: a[0].text if a else "" for e, a in zip(examples, found, strict=True)}
    results = [result for part in parts for result in part]
    percentiles = statistics.quantiles([1000 * seconds for _, seconds, _ in results], n=100)
    status = Path(f"/proc/{server.pid}/status").read_text()
    return {
        "Reader (questions/s)": len(examples) / own,
        "server (questions/s)": len(examples) / served,
        "ratio": own / served,
        "ratio by CPU time": (used[1] - used[0]) / (used[2] - used[1]),
        "p50 (ms)": percentiles[49],
        "p99 (ms)": percentiles[98],
        "errors": sum(answer is None for _, _, answer in results),
        "other answers": sum(answer not in (None, expected[id_]) for id_, _, answer in results),
        "memory (MB)": int(status.partition("VmRSS:")[2].split()[0]) // 1024,
    }


def beside_long_requests(server, port, examples):
    def seconds():
        return statistics.mean(taken for _, taken, _ in client(port, examples[:1] * 9))

    alone, text = seconds(), " ".join(dict.fromkeys(e.context for e in examples))[:150_000]
    connections = [http.client.HTTPConnection("127.0.0.1", port) for _ in range(2)]
    for connection in connections:
        connection.request("POST", "/v1/ask", json.dumps({"question": "Who?", "context": text}))
    time.sleep(1)
    beside, used = seconds(), cpu_seconds(server)
    for connection in connections:
        connection.close()
    time.sleep(3)
    return {
        "alone (ms)": 1000 * alone,
        "beside long ones (ratio)": beside / alone,
        "CPU after they left (s)": cpu_seconds(server) - used,
        "afterwards (ratio)": seconds() / alone,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run_dir")
    parser.add_argument("--data_file", default="squad")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--questions", type=int, default=400, help="in each round")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    reader, examples = Reader.load(arguments.run_dir), read_labelled(arguments.data_file, False)
    reader.answer(examples[0].question, examples[0].context)
    command = [sys.executable, "-m", "qa_zoo", "serve", "--port=0"]
    command += [f"--run_dir={arguments.run_dir}"] * bool(arguments.run_dir)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r":(\d+)/$", server.stderr.readline())[1])
            rows = []
            for number in range(arguments.rounds):
                sample = random.Random(number).sample(examples, arguments.questions)
                rows.append(one_round(reader, server, port, sample, arguments.clients))
            fairness = beside_long_requests(server, port, examples)
        finally:
            server.terminate()
    print_table(rows, "markdown")
    print(f"Median ratio: {statistics.median(row['ratio'] for row in rows):.2f}")
    print_table([fairness], "markdown")


if __name__ == "__main__":
    main()
