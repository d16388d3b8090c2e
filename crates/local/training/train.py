#!/usr/bin/env python3
"""Trains the default judge's adapter, and writes it where the crate embeds it.

    pip install torch transformers safetensors
    python crates/local/training/train.py [--hold-out] [--resume FILE] [--output FILE]

With --hold-out, half of the descriptions in bench/data/like-dev.jsonl are kept out of training,
with every group here that shares one, and their rows are scored after each stage. The second
stage teaches spelling by sound; --resume starts there, from an adapter that has had the first.
"""

import argparse
import json
import random
import re
import statistics
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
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
SPELLING_RATE = 7e-4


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


def spell_by_ear(text: str, rng: random.Random) -> str:
    def respell(word: str) -> str:
        if word in NOISE["shorthand"]:
            return str(rng.choice([word, *NOISE["shorthand"][word] * 2]))
        if len(word) < 4 or rng.random() < 0.12:
            return word
        if rng.random() < 0.2:
            return misspell(word, rng)
        for _ in range(rng.randint(1, 1 + len(word) // 4)):
            if fitting := [sound for sound in NOISE["sounds"].items() if re.search(sound[0], word)]:
                spelling, sound = rng.choice(fitting)
                word = re.sub(spelling, sound, word, count=1)
        return word

    return " ".join(map(respell, re.sub(r"[^\w\s]", "", text.lower()).split()))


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


def spelling_examples(rows: list[Row], asked: set[str], rng: random.Random) -> Iterator[Row]:
    """Short requests spelt by ear, among other rows as they were so that those are not forgotten."""
    for row in rows:
        respellable = row.description in asked and row.text.isascii() and len(row.text) < 80
        if respellable and rng.random() < (0.95 if row.match else 0.6):
            yield Row(spell_by_ear(row.text, rng), row.description, row.match)
        if rng.random() < 0.3:
            yield row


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

    def restore(self, factors: dict[str, Any]) -> None:
        with torch.no_grad():
            for name, factor in self.factors.items():
                factor.copy_(factors[name])

    def learn(self, epochs: Iterable[list[Row]], rate: float, rng: random.Random) -> None:
        batched = [self.batches(rng.sample(rows, len(rows))) for rows in epochs]
        batches = [batch for epoch in batched for batch in rng.sample(epoch, len(epoch))]
        optimiser = torch.optim.AdamW(self.factors.values(), lr=rate)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min((n + 1) / 15, 1 - n / len(batches)))
        for step, batch in enumerate(batches, 1):
            targets = torch.tensor([abs(row.match - SMOOTHING) for row in batch])
            loss = torch.nn.functional.binary_cross_entropy_with_logits(self.log_odds(batch), targets)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(self.factors.values(), 1.0)
            optimiser.step()
            schedule.step()
            print(json.dumps({"step": step, "of": len(batches), "loss": round(loss.item(), 3)}))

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
    parser.add_argument("--resume", type=Path)
    parser.add_argument("--output", type=Path, default=JUDGE / "adapter.safetensors")
    args = parser.parse_args()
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

    def epoch(rng: random.Random) -> list[Row]:
        return [*given, *examples(intents, properties, rng)]

    judge = Judge()
    print(json.dumps({"stage": 0, "held_out": judge.accuracy(tested)}))
    if args.resume:
        judge.restore(load_file(args.resume))
    else:
        rng = random.Random(0)
        judge.learn((epoch(rng) for _ in range(EPOCHS)), LEARNING_RATE, rng)
        judge.restore({name: t * (STRENGTH if name.endswith(".up") else 1) for name, t in judge.factors.items()})
    print(json.dumps({"stage": 1, "held_out": judge.accuracy(tested)}))

    rng = random.Random(1)
    asked = {description for group in intents for description in group.descriptions}
    asked |= {row.description for row in given if row.kind != "descriptive"}
    judge.learn([list(spelling_examples(epoch(rng), asked, rng))], SPELLING_RATE, rng)
    print(json.dumps({"stage": 2, "held_out": judge.accuracy(tested)}))
    save_file({name: factor.detach().half() for name, factor in judge.factors.items()}, args.output)


if __name__ == "__main__":
    main()
