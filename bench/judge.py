#!/usr/bin/env python3
"""The embedded judge beside ONNX Runtime and stock candle: a JSON line for each figure.

    python bench/judge.py [--only speed|accuracy] [--pairs FILE.jsonl]

The first run downloads the model and exports it to ONNX, which takes 2 GB in the temporary folder.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import onnxruntime
from common import REPOSITORY, report
from embedded import SCRATCH, programs, run
from huggingface_hub import constants, snapshot_download
from tokenizers import Tokenizer

MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
REVISION = "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8"
HYPOTHESIS = (REPOSITORY / "crates/local/src/judge/hypothesis.txt").read_text().strip()
# 24 tokens, with the hypothesis.
TEXT, DESCRIPTION = "Draw a cat sitting on a wall.", "create a picture of something"
ROUNDS, WARM_UP, TURNS, TOGETHER = 20, 3, 5, 32


def export(folder: Path, precision: str) -> Path:
    """The model in ONNX. `mixed` is int8 but for each layer's last matrix, which int8 would ruin."""
    SCRATCH.mkdir(exist_ok=True)
    path = SCRATCH / f"{precision}.onnx"
    if path.exists():
        return path
    if precision == "mixed":
        from onnxruntime.quantization import quantize_dynamic

        spared = [f"/deberta/encoder/layer.{layer}/output/dense/MatMul" for layer in range(12)]
        whole = export(folder, "f32")
        quantize_dynamic(whole, path, op_types_to_quantize=["MatMul"], per_channel=True, nodes_to_exclude=spared)
    else:
        import torch
        import transformers

        model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
        sample = {name: torch.ones((1, 24), dtype=torch.int64) for name in ("input_ids", "attention_mask")}
        axes = {name: {1: "length"} for name in sample}
        torch.onnx.export(
            model,
            tuple(sample.values()),
            path,
            input_names=[*sample],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return path


class Onnx:
    """The model as published, with no adapter, reading as much of a text as fits."""

    def __init__(self, folder: Path, precision: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(os.cpu_count() or 1, 8)
        self.session = onnxruntime.InferenceSession(export(folder, precision), options)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(512, strategy="only_first")

    def inputs(self, text: str, description: str) -> dict[str, list[list[int]]]:
        encoded = self.tokenizer.encode(text, HYPOTHESIS.replace("{description}", description))
        return {"input_ids": [encoded.ids], "attention_mask": [encoded.attention_mask]}

    def matches(self, text: str, description: str) -> bool:
        logits = self.session.run(None, self.inputs(text, description))[0][0]
        return bool(logits[0] > logits[1])

    def times(self) -> list[float]:
        """Leaves out tokenising, which our own times include."""
        inputs, marks = self.inputs(TEXT, DESCRIPTION), [time.perf_counter()]
        for _ in range(ROUNDS):
            self.session.run(None, inputs)
            marks.append(time.perf_counter())
        # Its threads spin for a moment after a call, which would slow whatever is timed next.
        time.sleep(0.5)
        return [end - start for start, end in pairwise(marks)]


def speed(measure: Path, stock: Path, folder: Path) -> None:
    def times(*command: object) -> list[float]:
        return [line["seconds"] for line in run(*command).lines]

    ours = [measure, "judge", TEXT, DESCRIPTION]
    candle = [stock, "judge", folder, TEXT, HYPOTHESIS.replace("{description}", DESCRIPTION)]
    timers: dict[str, Callable[[], list[float]]] = {
        "ours": partial(times, *ours, ROUNDS, 1),
        "onnx_f32": Onnx(folder, "f32").times,
        "onnx_mixed": Onnx(folder, "mixed").times,
        "candle": partial(times, *candle, WARM_UP + 2),
    }
    # They take turns, so that a change in the machine's load falls on all alike.
    samples: dict[str, list[float]] = defaultdict(list)
    for _ in range(TURNS):
        for name, timer in timers.items():
            samples[name] += timer()[WARM_UP:]
    warm = {name: statistics.median(seconds) * 1000 for name, seconds in samples.items()}
    report("judge_warm_ms", **warm, **{f"times_{name}": warm[name] / warm["ours"] for name in timers if name != "ours"})

    batched = run(*ours, WARM_UP + TURNS, TOGETHER)
    each = statistics.median(line["seconds"] for line in batched.lines[WARM_UP:]) * 1000 / TOGETHER
    report("judge_batched_ms", ours=each, together=TOGETHER)

    starts = [(run(*ours, 1, 1), run(*candle, 1)) for _ in range(TURNS)]
    first, candle_first = (statistics.median(ran.seconds for ran in side) * 1000 for side in zip(*starts, strict=True))
    report("judge_first_verdict_ms", ours=first, candle=candle_first, times_candle=candle_first / first)

    with tempfile.TemporaryDirectory() as home:
        fresh = run(*ours, 1, 1, env={"HF_HOME": home, "HF_HUB_CACHE": constants.HF_HUB_CACHE})
    report("judge_preparing_s", ours=fresh.seconds)
    report("judge_peak_mib", ours=batched.peak_mib, ours_preparing=fresh.peak_mib, candle=starts[0][1].peak_mib)


def balanced(rows: list[dict[str, Any]], judge: str) -> float:
    """The mean of the shares right among the matches and among the rest."""
    sides = ([row[judge] == side for row in rows if row["match"] == side] for side in (True, False))
    return statistics.fmean(statistics.fmean(side) for side in sides if side)


def accuracy(measure: Path, folder: Path, pairs: Path) -> None:
    rows = [json.loads(line) for line in pairs.read_bytes().splitlines()]
    onnx = Onnx(folder, "f32")
    for row, verdict in zip(rows, run(measure, "pairs", pairs).lines, strict=True):
        row["ours"], row["uncertain"] = verdict["match"], verdict.get("uncertain", False)
        row["onnx_f32"] = onnx.matches(row["text"], row["description"])
    parts = {"all": rows} | {kind: [r for r in rows if r["kind"] == kind] for kind in sorted({r["kind"] for r in rows})}
    for kind, part in parts.items():
        report(
            "judge_accuracy",
            kind=kind,
            rows=len(part),
            ours=balanced(part, "ours"),
            onnx_f32=balanced(part, "onnx_f32"),
        )
    wrong = [row for row in rows if row["ours"] != row["match"]]
    doubted, caught = (sum(row["uncertain"] for row in part) for part in (rows, wrong))
    report("judge_uncertain", rows=len(rows), uncertain=doubted, wrong=len(wrong), wrong_and_uncertain=caught)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["speed", "accuracy"])
    parser.add_argument("--pairs", type=Path, default=REPOSITORY / "bench/data/like-blind.jsonl")
    parser.add_argument("--built", type=Path, help="a folder that already holds the two example programs")
    args = parser.parse_args()
    measure, stock = programs(args.built)
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = Path(snapshot_download(MODEL, revision=REVISION, allow_patterns=files))
    if args.only != "accuracy":
        speed(measure, stock, folder)
    if args.only != "speed":
        accuracy(measure, folder, args.pairs)


if __name__ == "__main__":
    main()
