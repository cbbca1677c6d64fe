"""Threads that do the reading, and take waiting requests together as one batch."""

import asyncio
import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

Work = Callable[[Sequence[Any]], list[Any]]  # one result for each item

_BATCH_CHARACTERS = 50_000  # a short request is never made to wait for more than this


class _Job(NamedTuple):
    work: Work
    items: Sequence[Any]
    characters: float
    result: "Future[list[Any]]"


class Workers:
    """Nothing waits for a batch to fill: a batch is what has come while the threads were busy."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._pool = ThreadPoolExecutor(max(cores, 2))  # one long document must not stop the rest
        self._waiting: deque[_Job] = deque()
        self._lock = threading.Lock()

    async def run(
        self, work: Work, items: Sequence[Any], characters: float = math.inf
    ) -> list[Any]:
        """`work(items)`. If they have few `characters`, others' items may be in the same call."""
        job = _Job(work, items, characters, Future())
        job.result.set_running_or_notify_cancel()
        with self._lock:
            self._waiting.append(job)
        self._pool.submit(self._next_batch)
        return await asyncio.wrap_future(job.result)

    def close(self) -> None:
        self._pool.shutdown()

    def _next_batch(self) -> None:
        with self._lock:
            if not self._waiting:
                return
            share = math.ceil(len(self._waiting) / self._cores)
            batch = [self._waiting.popleft()]
            size = batch[0].characters
            for job in list(self._waiting):
                fits = len(batch) < share and size + job.characters <= _BATCH_CHARACTERS
                if fits and job.work == batch[0].work:
                    self._waiting.remove(job)
                    batch.append(job)
                    size += job.characters
        _finish(batch)


def _finish(batch: list[_Job]) -> None:
    """If a batch fails, each of its requests is tried alone, so that only the bad one fails."""
    try:
        results = iter(batch[0].work([item for job in batch for item in job.items]))
    except Exception as error:
        if len(batch) == 1:
            batch[0].result.set_exception(error)
        else:
            for job in batch:
                _finish([job])
    else:
        for job in batch:
            job.result.set_result([next(results) for _ in job.items])
