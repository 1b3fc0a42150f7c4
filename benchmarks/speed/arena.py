"""Times contenders in turns, each in processes of its own, so that all meet the same machine."""

import contextlib
import itertools
import multiprocessing
import os
import pkgutil
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

TURN_SECONDS = 0.15
MOST_SECONDS = 8  # Past this total, a contender that has had three turns gets no more.


class Contender(NamedTuple):
    """`setup(*arguments)` returns a function that does some work, waits, and says how much."""

    name: str
    setup: str  # `module:function`, imported only in the contender's own processes.
    processes: int = 1  # Their rates add up.
    one_core: bool = False  # Its clock is then CPU time, which other work disturbs less.
    environment: Mapping[str, str] = {}


@contextlib.contextmanager
def seated(contenders: Sequence[Contender]) -> Iterator[dict[str, list[Connection]]]:
    spawn, seats, processes = multiprocessing.get_context("spawn"), {}, []
    try:
        for contender in contenders:
            for _ in range(contender.processes):
                ours, theirs = spawn.Pipe()
                processes.append(spawn.Process(target=_serve, args=(contender, theirs)))
                processes[-1].start()
                theirs.close()
                seats.setdefault(contender.name, []).append(ours)
        yield seats
    finally:
        for pipes in seats.values():
            for pipe in pipes:
                pipe.close()
        for process in processes:
            process.join()


def race(
    seats: Mapping[str, list[Connection]], *arguments: Any, turns: int
) -> Iterator[dict[str, Any]]:
    """For each contender: the quartiles of its rate, its first call's time and its peak memory.

    One that fails drops out. After Ctrl-C, the turns that were taken are still reported.
    """
    first: dict[str, float] = {}
    timed: dict[str, list[np.ndarray]] = {name: [] for name in seats}
    failed: set[str] = set()

    def ask(name: str, request: Any) -> np.ndarray:
        for pipe in seats[name]:
            pipe.send(request)
        return np.array([pipe.recv() for pipe in seats[name]])

    def take(turn: int, name: str) -> None:
        if not turn:
            first[name] = float(ask(name, arguments).max())
        if turn < 3 or sum(t[:, 1].max() for t in timed[name]) < MOST_SECONDS:
            timed[name].append(ask(name, None))

    def row(name: str, taken: list[np.ndarray]) -> dict[str, Any]:
        return {
            "name": name,
            "quartiles": np.percentile([t[:, 0].sum() for t in taken], [25, 50, 75]).tolist(),
            "turns": len(taken),
            "first_call_seconds": first[name],
            "peak_megabytes": float(taken[-1][:, 2].sum()),
        }

    try:
        for turn, name in itertools.product(range(turns), seats):
            try:
                take(turn, name)
            except (EOFError, ConnectionError):  # Its process has printed why.
                failed.add(name)
    finally:
        yield from (row(name, taken) for name, taken in timed.items() if taken)
        yield from ({"name": name, "failed": True} for name in sorted(failed))


def _serve(contender: Contender, pipe: Connection) -> None:
    os.environ.update(contender.environment)
    if contender.one_core:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    clock = time.process_time if contender.one_core else time.perf_counter
    setup = pkgutil.resolve_name(contender.setup)
    with contextlib.suppress(EOFError):
        while True:
            if (arguments := pipe.recv()) is not None:
                work, start = setup(*arguments), clock()
                work()
                pipe.send(clock() - start)
                continue
            done, start = 0, clock()
            while (seconds := clock() - start) < TURN_SECONDS:
                done += work()
            pipe.send((done / seconds, seconds, _peak_megabytes()))


def _peak_megabytes() -> float:
    # `ru_maxrss` would start at the parent's.
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1000
