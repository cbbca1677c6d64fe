"""A process for each row of a benchmark, so that its memory and its threads are its own."""

import contextlib
import multiprocessing
import re
from pathlib import Path


def kilobytes(pid, field):
    """A process's memory on Linux: VmRSS now or VmHWM at its peak. It is 0 once it has ended."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def _serve(pipe, make, arguments):
    function = make(*arguments)
    pipe.send(None)
    with contextlib.suppress(EOFError):  # the benchmark has ended
        while True:
            pipe.send(function(*pipe.recv()))


class Worker:
    """The function that `make(*arguments)` returns, living in a process of its own."""

    def __init__(self, make, *arguments):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, make, arguments), daemon=True)
        self._process.start()
        theirs.close()
        self._pipe.recv()

    def __call__(self, *arguments):
        self._pipe.send(arguments)
        return self._pipe.recv()

    def peak_megabytes(self):
        return kilobytes(self._process.pid, "VmHWM") // 1024
