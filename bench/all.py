"""Every speed target beside its peer, in a few minutes once all is built. Prints a table, and exits with 1 on a miss.

    pip install -r bench/requirements.txt
    python bench/all.py [--chart docs/images/speed.svg] [--keep FILE.jsonl]

It runs the other scripts here, each of which builds what it needs. `--keep` saves their figures in a file, and a script
whose figures are there already is not run again.
"""

import argparse
import json
import math
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

SCRIPTS = [["engine.py"], ["compute.py"], ["judge.py", "--only", "speed"], ["generator.py"]]
Figures = dict[str, dict[str, Any]]


class Lead(NamedTuple):
    """How many times better than a peer something is, and has to be."""

    work: str
    peer: str
    times: float
    target: float


class Bound(NamedTuple):
    """A figure that has to stay under a limit."""

    work: str
    value: float
    most: float
    unit: str


def leads(of: Figures) -> list[Lead]:
    def tokens(part: str) -> float:
        rates = of[f"generator_{part}_tokens_per_s"]
        return float(rates["ours"] / rates["candle"])

    return [
        Lead("A call with no journal", "LangGraph", of["call, no journal"]["ratio"], 100),
        Lead("A journalled read", "LangGraph", of["journalled read"]["ratio"], 30),
        Lead("A journalled, synced write", "LangGraph", of["journalled write"]["ratio"], 3),
        Lead("Checking 100 lines", "LangGraph", of["check 100 lines"]["ratio"], 10),
        Lead("Starting, and three steps", "Monty", of["cold start"]["ratio"], 10),
        Lead("10,000 runs at once", "Monty", of["10,000 runs waiting 1 s"]["ratio"], 5),
        Lead("Journal size", "DBOS", of["journal size, write"]["ratio"], 1),
        Lead("Arithmetic", "CPython", of["arithmetic, 5 million passes"]["times_faster"], 2),
        Lead("Building text", "CPython", of["text from 100,000 records"]["times_faster"], 1),
        Lead("One ~=", "ONNX Runtime, f32", of["judge_warm_ms"]["times_onnx_f32"], 2),
        Lead("One ~=", "ONNX Runtime, int8", of["judge_warm_ms"]["times_onnx_mixed"], 1),
        Lead("Starting, and one ~=", "candle", of["judge_first_verdict_ms"]["times_candle"], 4),
        Lead("Reading a prompt", "candle", tokens("prompt"), 1),
        Lead("Generating", "candle", tokens("output"), 1),
    ]


def bounds(of: Figures) -> list[Bound]:
    return [
        Bound("Memory of a short run", of["cold start"]["peak_mib"], 25, "MiB"),
        Bound("1,000 parallel calls of 100 ms", of["1,000 parallel calls of 100 ms"]["promptscript"], 130, "ms"),
        Bound("Memory of a waiting run", of["10,000 runs waiting 1 s"]["kib_a_run"], 16, "KiB"),
        Bound("Resuming 5,000 steps", of["resume 5,000 steps"]["promptscript"], 50, "ms"),
    ]


def measure(keep: Path | None) -> Figures:
    rows = [json.loads(line) for line in keep.read_text().splitlines()] if keep and keep.exists() else []
    for script, *options in SCRIPTS:
        if all(row["script"] != script for row in rows):
            print(f"Running {script}", file=sys.stderr)
            printed = subprocess.check_output([sys.executable, Path(__file__).with_name(script), *options], text=True)
            rows += [{"script": script, **json.loads(line)} for line in printed.splitlines()]
            if keep:
                keep.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {row["figure"]: row for row in rows}


def show(times: float) -> str:
    return f"{times:.0f}" if times >= 10 else f"{times:.1f}"


def chart(rows: list[Lead]) -> str:
    """Bars on a logarithmic scale, in colours that suit a light page and a dark one."""
    left, decade, step, height = 330, 150, 24, 24 * len(rows) + 64

    def x(times: float) -> float:
        return round(left + decade * math.log10(max(times, 1)), 1)

    parts = ['<text x="10" y="20" font-weight="bold">Times better than the peer. A tick is the target.</text>']
    for times in (1, 10, 100):
        parts.append(f'<path d="M{x(times)} 32V{height - 26}" stroke="#8885"/>')
        parts.append(f'<text x="{x(times)}" y="{height - 10}" text-anchor="middle">{times}×</text>')
    for index, row in enumerate(sorted(rows, key=lambda row: -row.times)):
        y = 38 + index * step
        parts += [
            f'<text x="{left - 10}" y="{y + 12}" text-anchor="end">{escape(f"{row.work}, beside {row.peer}")}</text>',
            f'<rect x="{left}" y="{y}" width="{x(row.times) - left:.1f}" height="16" fill="#4a90d9"/>',
            f'<path d="M{x(row.target)} {y - 2}v20" stroke="#e8912d" stroke-width="2"/>',
            f'<text x="{x(max(row.times, row.target)) + 6}" y="{y + 12}">{show(row.times)}×</text>',
        ]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'{head} fill="#7d8590">', *parts, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    figures = measure(options.keep)
    rows = [
        (f"{row.work}, beside {row.peer}", f"{show(row.times)}x", f"{row.target}x", row.times >= row.target)
        for row in leads(figures)
    ] + [
        (row.work, f"{row.value} {row.unit}", f"{row.most} {row.unit}", row.value <= row.most)
        for row in bounds(figures)
    ]
    for work, measured, target, holds in rows:
        print(f"{work:<48}{measured:>12}   target {target:<8}{'' if holds else 'MISSED'}")
    if options.chart:
        options.chart.write_text(chart(leads(figures)))
    return 0 if all(holds for *_, holds in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
