"""Fit the weights by which the planner with no key chooses among chains, and write them into its source.

The planner lists every reading of each labelled request with its signs. The weights make the right readings likely,
against the others and against no plan, whose score is 0. The last figure is from a four-fold cross-validation.
"""

import argparse
import json
import math
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

from common import REPOSITORY, build, report
from planner import FITTED, Outcome, Row, project, rows, score, settings_of

WEIGHTS = REPOSITORY / "crates" / "planner" / "src" / "search" / "weights.json"
VERDICTS = REPOSITORY / "target" / "planner-verdicts.json"
EPOCHS, RATE, DECAY, FOLDS = 30, 0.5, 0.2, 4

Signs = dict[str, float]


@dataclass
class Choice:
    """The readings of one request, with no plan among them, and which are right."""

    signs: list[Signs]
    right: list[bool]

    def scores(self, weights: Signs) -> list[float]:
        return [sum(weights[name] * amount for name, amount in signs.items()) for signs in self.signs]

    def is_won(self, weights: Signs) -> bool:
        scores = self.scores(weights)
        return self.right[scores.index(max(scores))]

    def slope(self, weights: Signs) -> Signs:
        """How the log of the chance of being right grows with each weight."""
        odds = [math.exp(each) for each in self.scores(weights)]
        total, good = sum(odds), sum(each for each, right in zip(odds, self.right, strict=True) if right)
        slope = dict.fromkeys(weights, 0.0)
        for signs, right, each in zip(self.signs, self.right, odds, strict=True):
            if abs(surprise := right * each / good - each / total) > 1e-4:
                for name, amount in signs.items():
                    slope[name] += surprise * amount
        return slope


def read(binary: Path, name: str) -> list[tuple[Row, Row]]:
    """Each row of a set, with what the planner makes of it."""
    labelled = rows(name)
    with project(settings_of(name), [file for row in labelled for file in row["files"]]) as folder:
        lines = "".join(json.dumps(row) + "\n" for row in labelled)
        ran = subprocess.run([binary, folder, VERDICTS], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    return list(zip(labelled, map(json.loads, ran.stdout.splitlines()), strict=True))


def choice(row: Row, made: Row) -> Choice:
    signs = [{name: amount for name, amount in each["signs"].items() if amount} for each in made["readings"]]
    return Choice([{}, *signs], [not row["chains"], *(each["chain"] in row["chains"] for each in made["readings"])])


def outcome(made: Row) -> Outcome:
    plan = made["plan"] or {"script": "", "chain": []}
    return Outcome(plan["script"], plan["chain"], (made["error"] or {}).get("code"), 0.0)


def fit(choices: list[Choice], names: list[str]) -> Signs:
    """Adagrad, with a pull towards 0."""
    weights, squares = dict.fromkeys(names, 0.0), dict.fromkeys(names, 0.1)
    usable, order = [each for each in choices if any(each.right)], random.Random(0)
    for _ in range(EPOCHS):
        order.shuffle(usable)
        for each in usable:
            for name, slope in each.slope(weights).items():
                step = slope - DECAY * weights[name] / len(usable)
                squares[name] += step * step
                weights[name] += RATE * step / math.sqrt(squares[name])
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="use this build of the planner's `readings` example")
    binary = parser.parse_args().binary or build("--example", "readings")
    results = [result for name in FITTED for result in read(binary.resolve(), name)]
    score("planner with no key, before fitting", [(row, outcome(made)) for row, made in results])

    choices = [choice(row, made) for row, made in results]
    names = sorted({name for each in choices for signs in each.signs for name in signs})
    weights = fit(choices, names)
    WEIGHTS.write_text(json.dumps({name: round(weight, 2) for name, weight in weights.items()}, indent=2) + "\n")
    won = 0
    for fold in range(FOLDS):
        others = fit([each for at, each in enumerate(choices) if at % FOLDS != fold], names)
        won += sum(each.is_won(others) for each in choices[fold::FOLDS])
    report("right chain", rows=len(choices), fitted=sum(each.is_won(weights) for each in choices), unseen=won)


if __name__ == "__main__":
    main()
