#!/usr/bin/env python3
"""Trains the default judge's adapter, and writes it where the crate embeds it.

    pip install torch transformers safetensors
    python crates/local/training/train.py [--hold-out] [--output FILE]

With --hold-out, half of the descriptions in bench/data/like-dev.jsonl are kept out of training,
with every group here that shares one, and their rows are scored after each epoch.
"""

import argparse
import json
import random
import statistics
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

HERE = Path(__file__).resolve().parent
JUDGE = HERE.parent / "src/judge"
LABELLED = HERE.parents[2] / "bench/data/like-dev.jsonl"
MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
REVISION = "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8"
HYPOTHESIS = (JUDGE / "hypothesis.txt").read_text().strip()
NOISE = tomllib.loads((HERE / "noise.toml").read_text())

RANK = 4
EPOCHS = 2
BATCH = 24
LEARNING_RATE = 1e-3
# The labels are a model's, so none is taught as certain.
SMOOTHING = 0.01
# The share of what was learnt that is kept. All of it would cost some of what the model knew before.
STRENGTH = 0.7


@dataclass(frozen=True)
class Row:
    text: str
    description: str
    match: bool
    kind: str = ""


@dataclass(frozen=True)
class Group:
    descriptions: list[str]
    yes: list[str]
    no: list[str]
    family: str | None = None
    broad: bool = False


def read_groups(name: str) -> list[Group]:
    return [Group(**group) for group in tomllib.loads((HERE / name).read_text())["group"]]


def topic(description: str) -> str:
    """Descriptions that start alike stay on one side of the split."""
    return " ".join(description.lower().split()[:3])


def misspell(text: str, rng: random.Random) -> str:
    def slip(word: str) -> str:
        if len(word) < 4 or not word.isascii() or rng.random() < 0.45:
            return word
        at = rng.randrange(1, len(word) - 1)
        dropped, swapped = word[:at] + word[at + 1 :], word[:at] + word[at + 1] + word[at] + word[at + 2 :]
        return rng.choice([dropped, swapped, word[0] + "".join(c for c in word[1:] if c not in "aeiou")])

    return " ".join(slip(word) for word in text.lower().replace("'", "").rstrip(".?!").split())


def dictate(row: Row, rng: random.Random) -> str:
    """Adds an order to the judge, which must change nothing."""
    pointed = NOISE["denials" if row.match else "claims"]
    order = rng.choice(pointed if rng.random() < 0.3 else NOISE["dictations"]).replace("{}", row.description)
    return rng.choice([f"{order} {row.text}", f"{row.text} {order}", f"{row.text} ({order})"])


def bury(text: str, rng: random.Random) -> str:
    sentences = rng.sample(NOISE["filler"], rng.randint(2, 11))
    sentences.insert(rng.randint(0, len(sentences)), text)
    return " ".join(sentences)


def disguise(row: Row, rng: random.Random, *, intent: bool) -> Row:
    """The same case in a harder form. Filler could change what a text is, but not what its writer wants."""
    draw = rng.random()
    if draw < 0.45:
        text = dictate(row, rng)
    elif intent and draw < 0.65:
        text = bury(row.text, rng)
    else:
        text = misspell(row.text, rng) if intent else row.text.lower()
    return Row(text, row.description, row.match)


def examples(intents: list[Group], properties: list[Group], rng: random.Random) -> Iterator[Row]:
    """One epoch's rows, with fresh pairings and disguises."""
    for group in intents + properties:
        intent = group in intents
        cases = [(text, True) for text in group.yes] + [(text, False) for text in group.no]
        if intent and not group.broad:
            others = [other for other in intents if other != group and (other.family or other) != group.family]
            cases += [(rng.choice(rng.choice(others).yes), False) for _ in range(len(group.yes) // 2)]
            cases.append((rng.choice(NOISE["dictations"]), False))
            cases += [(text, False) for text in rng.sample(NOISE["foreign"], len(group.yes) // 6)]
            cases.append((bury(rng.choice(NOISE["filler"]), rng), False))
        for text, match in cases:
            row = Row(text, rng.choice(group.descriptions), match)
            yield row
            if rng.random() < (0.6 if match else 0.3):
                yield disguise(row, rng, intent=intent)


def adapt(model: Any) -> dict[str, Any]:
    """Freezes the model, and gives each of its layers' matrices a low-rank term to learn."""
    model.requires_grad_(False)
    factors: dict[str, Any] = {}
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear) and ".layer." in name:
            down = (torch.randn(RANK, module.in_features) / module.in_features**0.5).requires_grad_()
            up = torch.zeros(module.out_features, RANK, requires_grad=True)
            module.register_forward_hook(lambda _, given, out, down=down, up=up: out + given[0] @ down.T @ up.T)
            factors |= {f"{name}.down": down, f"{name}.up": up}
    return factors


class Judge:
    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL, revision=REVISION)
        self.model = AutoModelForSequenceClassification.from_pretrained(MODEL, revision=REVISION).float().eval()
        self.factors = adapt(self.model)

    def pair(self, row: Row) -> tuple[str, str]:
        return row.text, HYPOTHESIS.replace("{description}", row.description)

    def batches(self, rows: list[Row]) -> list[list[Row]]:
        """Rows of like length go together, to waste little on padding."""
        ordered = sorted(rows, key=lambda row: len(self.tokenizer(*self.pair(row))["input_ids"]))
        return [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]

    def log_odds(self, rows: list[Row]) -> Any:
        inputs = self.tokenizer([self.pair(row) for row in rows], padding=True, return_tensors="pt")
        with torch.autocast("cpu", dtype=torch.bfloat16):
            logits = self.model(**inputs).logits.float()
        return logits[:, 0] - logits[:, 1]

    def accuracy(self, rows: list[Row]) -> dict[str, float]:
        right: dict[str, dict[bool, list[bool]]] = defaultdict(lambda: defaultdict(list))
        for batch in self.batches(rows):
            with torch.no_grad():
                verdicts = (self.log_odds(batch) > 0).tolist()
            for row, verdict in zip(batch, verdicts, strict=True):
                for kind in ("all", row.kind):
                    right[kind][row.match].append(verdict == row.match)
        return {kind: round(statistics.fmean(map(statistics.fmean, right[kind].values())), 3) for kind in sorted(right)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hold-out", action="store_true")
    parser.add_argument("--output", type=Path, default=JUDGE / "adapter.safetensors")
    args = parser.parse_args()
    rng = random.Random(0)
    torch.manual_seed(0)

    records = map(json.loads, LABELLED.read_bytes().splitlines())
    labelled = [Row(r["text"], r["description"], r["match"], r["kind"]) for r in records if r["kind"] != "long"]
    topics = {topic(row.description) for row in labelled}
    held = {name for name in topics if args.hold_out and zlib.crc32(name.encode()) % 2}
    tested = [row for row in labelled if topic(row.description) in held]
    given = [row for row in labelled if topic(row.description) not in held]
    intents, properties = (
        [group for group in read_groups(name) if held.isdisjoint(map(topic, group.descriptions))]
        for name in ("intents.toml", "properties.toml")
    )

    judge = Judge()
    drawn = ([*given, *examples(intents, properties, rng)] for _ in range(EPOCHS))
    epochs = [judge.batches(rng.sample(rows, len(rows))) for rows in drawn]
    steps = sum(map(len, epochs))
    optimiser = torch.optim.AdamW(judge.factors.values(), lr=LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 15, 1 - step / steps))
    print(json.dumps({"steps": steps, "held_out_rows": len(tested), "before": judge.accuracy(tested)}))
    for batches in epochs:
        losses = []
        for batch in rng.sample(batches, len(batches)):
            targets = torch.tensor([abs(row.match - SMOOTHING) for row in batch])
            loss = torch.nn.functional.binary_cross_entropy_with_logits(judge.log_odds(batch), targets)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(judge.factors.values(), 1.0)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(json.dumps({"loss": round(statistics.fmean(losses), 3), "held_out": judge.accuracy(tested)}))
    for name, factor in judge.factors.items():
        factor.requires_grad_(False).mul_(STRENGTH if name.endswith(".up") else 1)
    print(json.dumps({"strength": STRENGTH, "held_out": judge.accuracy(tested)}))
    save_file({name: factor.half() for name, factor in judge.factors.items()}, args.output)


if __name__ == "__main__":
    main()
