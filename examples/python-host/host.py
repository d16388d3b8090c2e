"""A program that runs a workflow, lends it two functions, and puts its questions to the user."""

import sys
from dataclasses import dataclass
from pathlib import Path

from promptscript import Call, Failure, Project


@dataclass
class Order:
    customer: str
    paid: float


ORDERS = {"A1": Order("Ada", 12.5), "B2": Order("Bongani", 180)}
refunded: dict[str, float] = {}
project = Project(Path(__file__).parent)


@project.module(effect="read")
def order(number: str) -> Order:
    """Look an order up by its number."""
    if number not in ORDERS:
        raise Failure(f"There is no order {number}.", kind="not_found")
    return ORDERS[number]


@project.module(effect="idempotent")
def refund(number: str, amount: float, call: Call) -> str:
    """Pay an order back."""
    # The key is the same for each attempt of a call, so a retry pays nothing twice.
    refunded[call.key] = amount
    return f"Refunded {amount:.2f} for {number}."


def main() -> None:
    with project.start("main.pscript", input=sys.argv[1:], params={"limit": 100}) as run:
        for event in run:
            if event["event"] == "feedback":
                print(event["text"])
            elif event["event"] == "wait":
                if input(f"{event['question']} [y/N] ").strip().lower() == "y":
                    run.approve(event)
                else:
                    run.deny(event, "not this one")
        print(f"The workflow says {run.result().value:.2f}, and the books say {sum(refunded.values()):.2f}.")


if __name__ == "__main__":
    main()
