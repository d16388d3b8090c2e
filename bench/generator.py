#!/usr/bin/env python3
"""The embedded generator beside stock candle, both at 4 bits: a JSON line for each figure.

    python bench/generator.py [--model NAME]

The first run downloads SmolLM2-1.7B (3.4 GB) and quantises it for each side. Any other --model is
measured alone.
"""

import argparse
import statistics
from pathlib import Path
from typing import Any

from common import report
from embedded import SCRATCH, programs, run
from huggingface_hub import snapshot_download

COMPARED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
LOG = " ".join(f"On day {day} the crew hauled {day * 7} crates of fish and mended the nets." for day in range(1, 13))
PROMPT = f"{LOG}\nWrite a long story about this voyage."
OUTPUT_TOKENS, TURNS = 49, 3


def rate(replies: list[dict[str, Any]], part: str) -> float:
    return float(statistics.median(reply[f"{part}_tokens"] / reply[f"{part}_seconds"] for reply in replies))


def stock_weights(stock: Path) -> Path:
    path = SCRATCH / "stock.gguf"
    if not path.exists():
        SCRATCH.mkdir(exist_ok=True)
        folder = snapshot_download(COMPARED, allow_patterns=["config.json", "model.safetensors"])
        run(stock, "quantise", folder, path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=COMPARED)
    parser.add_argument("--built", type=Path, help="a folder that already holds the two example programs")
    args = parser.parse_args()
    measure, stock = programs(args.built)

    ours, candle = [], []
    for _ in range(TURNS):
        # The first prompt loads the model, and the last repeats the one before it.
        ours.append(run(measure, "generator", args.model, OUTPUT_TOKENS, "Say hello.", PROMPT, PROMPT))
        timed = ours[-1].lines[1]
        if args.model == COMPARED:
            candle.append(run(stock, "generator", stock_weights(stock), timed["prompt_tokens"], timed["output_tokens"]))

    sides = {name: runs for name, runs in (("ours", ours), ("candle", candle)) if runs}
    for part in ("prompt", "output"):
        rates = {name: rate([ran.lines[1] for ran in runs], part) for name, runs in sides.items()}
        report(f"generator_{part}_tokens_per_s", model=args.model, tokens=timed[f"{part}_tokens"], **rates)
    new, repeated = (statistics.median(ran.lines[n]["prompt_seconds"] for ran in ours) * 1000 for n in (1, 2))
    report("generator_first_token_ms", model=args.model, new_prompt=new, repeated_prompt=repeated)
    report("generator_peak_mib", model=args.model, **{name: runs[-1].peak_mib for name, runs in sides.items()})


if __name__ == "__main__":
    main()
