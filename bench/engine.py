"""The engine beside LangGraph, DBOS and Monty. Prints one JSON line a figure.

    python bench/engine.py [--binary PATH] [--measure PATH] [FIGURE ...]

It needs the packages of bench/requirements.txt, and `strace` to count syncs. Each timing is the
median of three runs, each in a new process and an empty folder, but Monty's 10,000 runs are timed once.
"""

import argparse
import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from common import build, promptscript, report

PEERS = [sys.executable, str(Path(__file__).with_name("engine_peers.py"))]
ROUNDS = 3
COLD_SCRIPT = "give 3 to echo.mod as $a; give $a to echo.mod as $b; give $b to echo.mod as $c; outputText($c);"
COLD_MONTY = """
from pydantic_monty import Monty
with Monty() as pool, pool.checkout() as session:
    print(session.feed_run("echo(echo(echo(3)))", external_lookup={"echo": lambda value: value}), flush=True)
"""


def once(command: list[str], case: str, count: int) -> dict[str, float]:
    """One run of a case, with the bytes in use in the journal that it leaves."""
    with tempfile.TemporaryDirectory() as folder:
        printed = subprocess.run([*command, case, str(count)], cwd=folder, check=True, stdout=subprocess.PIPE).stdout
        figures: dict[str, float] = json.loads(printed.splitlines()[-1])
        for journal in Path(folder).rglob("journal.db"):
            with closing(sqlite3.connect(journal)) as database:
                names = ("page_count", "freelist_count", "page_size")
                pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
                figures["bytes"] = (pages - free) * size
        return figures


def median(command: list[str], case: str, count: int, field: str, rounds: int = ROUNDS) -> float:
    return statistics.median(once(command, case, count)[field] for _ in range(rounds))


def bytes_a_step(command: list[str], case: str, count: int) -> float:
    return (once(command, case, 2 * count)["bytes"] - once(command, case, count)["bytes"]) / count


def syncs_a_step(ours: list[str], case: str) -> float:
    def syncs(count: int) -> int:
        with tempfile.NamedTemporaryFile("r") as trace:
            once(["strace", "-f", "-o", trace.name, "-e", "trace=fsync,fdatasync", *ours], case, count)
            return trace.read().count("sync(")

    return (syncs(2000) - syncs(1000)) / 1000


def cold_start(command: list[str]) -> tuple[float, float, float]:
    """Milliseconds to the printed result in a new project, the same in a used one, and the peak MiB."""
    times, peaks = [], []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cold.pscript").write_text(COLD_SCRIPT)
        for _ in range(16):
            began = time.perf_counter()
            with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
                assert process.stdout is not None and process.stdout.readline() == b"3\n"
                times.append((time.perf_counter() - began) * 1e3)
                peaks.append(os.wait4(process.pid, 0)[2].ru_maxrss / 1024)
    return times[0], statistics.median(times[1:]), max(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--binary", type=Path)
    parser.add_argument("--measure", type=Path)
    parser.add_argument("figures", nargs="*")
    options = parser.parse_args()
    binary = str(promptscript(options.binary))
    ours = [str((options.measure or build("--example", "engine")).resolve())]

    def beside(name: str, unit: str, own: float, peer: str, theirs: float, **more: float) -> None:
        report(name, unit=unit, promptscript=own, peer=peer, peer_value=theirs, ratio=theirs / own, **more)

    def cold() -> None:
        # The peak counts the pages of the binary that the kernel maps, which go by how the file came to be cached.
        with tempfile.TemporaryDirectory() as installed:
            first, usual, peak = cold_start([shutil.copy(binary, installed), "run", "cold.pscript"])
        monty = cold_start([sys.executable, "-c", COLD_MONTY])[1]
        beside("cold start", "ms", usual, "Monty", monty, in_a_new_project=first, peak_mib=peak)

    def call() -> None:
        peer = median(PEERS, "langgraph-call", 2000, "us")
        beside("call, no journal", "us", median(ours, "call", 500_000, "us"), "LangGraph", peer)

    def journalled() -> None:
        peer, bare = median(PEERS, "langgraph-step", 500, "us"), median(PEERS, "sqlite-commit", 2000, "us")
        dbos = median(PEERS, "dbos-step", 500, "us")
        beside("journalled read", "us", median(ours, "read", 20_000, "us"), "LangGraph", peer, dbos=dbos)
        syncs = syncs_a_step(ours, "write") if shutil.which("strace") else float("nan")
        write = median(ours, "write", 2000, "us")
        beside("journalled write", "us", write, "LangGraph", peer, dbos=dbos, bare_commit=bare, syncs_a_step=syncs)

    def size() -> None:
        read, write = (bytes_a_step(ours, case, 2000) for case in ("read", "write"))
        beside("journal size, write", "bytes", write, "DBOS", bytes_a_step(PEERS, "dbos-step", 1000), read=read)

    def fanout() -> None:
        peer = median(PEERS, "langgraph-fanout", 1000, "ms")
        beside("1,000 parallel calls of 100 ms", "ms", median(ours, "fanout", 1000, "ms"), "LangGraph", peer)

    def runs() -> None:
        own, peer = median(ours, "runs", 10_000, "ms"), median(PEERS, "monty-runs", 10_000, "ms", rounds=1)
        beside("10,000 runs waiting 1 s", "ms", own, "Monty", peer, kib_a_run=once(ours, "runs", 10_000)["kib"])

    def resume() -> None:
        small, large = (median(ours, "resume", count, "ms") for count in (5000, 50_000))
        report("resume 5,000 steps", unit="ms", promptscript=small, ten_times_the_steps=large)

    def check() -> None:
        peer = median(PEERS, "langgraph-check", 30, "us")
        beside("check 100 lines", "us", median(ours, "check", 2000, "us"), "LangGraph", peer)

    figures: list[Callable[[], None]] = [cold, call, journalled, size, fanout, runs, resume, check]
    for figure in figures:
        if figure.__name__ in options.figures or not options.figures:
            figure()


if __name__ == "__main__":
    main()
