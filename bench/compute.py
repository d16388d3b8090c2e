"""Plain computation beside CPython, through the binary. Prints one JSON line a figure.

    python bench/compute.py [--binary PATH]

Each side is timed doing the work once and doing it several times over, and the difference gives the
processor time of one round. That leaves out starting the process and reading the input, on both sides.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import promptscript, report

EXTRA_ROUNDS = 10
TRIES = 5


class Work(NamedTuple):
    """One job in both languages, as the body of a function of `data` that returns a number."""

    script: str
    python: str


WORK = {
    "arithmetic, 5 million passes": Work(
        """
        $total = 0;
        foreach $i in range(5000000) {
            if ($i % 3 == 0) { $total += $i * 2; } else { $total -= 1; }
        }
        return $total;
        """,
        """
        total = 0
        for i in range(5000000):
            if i % 3 == 0:
                total += i * 2
            else:
                total -= 1
        return total
        """,
    ),
    "text from 100,000 records": Work(
        r"""
        $lines = [];
        foreach $row in $data {
            if ($row.user.active) {
                $lines = append($lines, $row.id + ":" + $row.user.name + ":" + $row.tags[1]);
            } else {
                $lines = append($lines, $row.id + ":skipped");
            }
        }
        return length(join($lines, "\n"));
        """,
        r"""
        lines = []
        for row in data:
            if row["user"]["active"]:
                lines.append(f"{row['id']}:{row['user']['name']}:{row['tags'][1]}")
            else:
                lines.append(f"{row['id']}:skipped")
        return len("\n".join(lines))
        """,
    ),
}


def processor_time() -> float:
    """The seconds of processor time that finished children have used."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fastest(command: list[str], folder: Path) -> tuple[float, str]:
    """The least processor time that a command takes, in seconds, and what it prints."""
    timings = []
    for _ in range(TRIES):
        start = processor_time()
        printed = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
        timings.append((processor_time() - start, printed.strip()))
    return min(timings)


def measure(work: Work, rounds: int, binary: Path, folder: Path) -> tuple[float, float]:
    """The seconds that each side takes for some rounds. Their answers must agree."""
    (folder / "work.pscript").write_text(
        f"function work($data) {{{work.script}}}\n"
        f"$data = takeInJson(); repeat {rounds} {{ $answer = work($data); }} outputJson($answer);"
    )
    (folder / "work.py").write_text(
        f"import json\ndef work(data):{work.python}\n"
        f"data = json.load(open('rows.json'))\nfor _ in range({rounds}): answer = work(data)\nprint(answer)"
    )
    ours, our_answer = fastest([str(binary), "run", "work.pscript", "--input", "rows.json"], folder)
    theirs, their_answer = fastest([sys.executable, "work.py"], folder)
    if our_answer != their_answer:
        sys.exit(f"the answers differ: {our_answer} and {their_answer}")
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="a release build; by default one is made")
    binary = promptscript(parser.parse_args().binary)
    rows = [
        {"id": n, "user": {"name": f"u{n}", "active": n % 4 != 0}, "tags": ["a", f"t{n % 10}"]} for n in range(100_000)
    ]
    for figure, work in WORK.items():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "promptscript.toml").write_text("[limits]\nloop_iterations = 1_000_000_000\n")
            (folder / "rows.json").write_text(json.dumps(rows if "$data" in work.script else []))
            once, often = (measure(work, rounds, binary, folder) for rounds in (1, 1 + EXTRA_ROUNDS))
        ours, theirs = ((more - less) / EXTRA_ROUNDS * 1000 for less, more in zip(once, often, strict=True))
        report(figure, promptscript_ms=ours, cpython_ms=theirs, times_faster=theirs / ours)


if __name__ == "__main__":
    main()
