"""Stands in for Coinbase and Telegram: prices are made up, and messages and sales go to outbox.jsonl."""

import json
import re
import sys
from pathlib import Path

PRICES = {"BTC": (61250.0, 1.8), "ETH": (2980.5, -0.6), "SOL": (142.1, 4.2), "ADA": (0.46, 2.9), "DOT": (6.85, -2.1)}


def prices(symbols: str) -> list[dict[str, str | float]]:
    known = [symbol for symbol in re.findall(r"\w+", symbols.upper()) if symbol in PRICES]
    return [{"symbol": symbol, "dollars": PRICES[symbol][0], "change_percent": PRICES[symbol][1]} for symbol in known]


def main() -> None:
    request = json.load(sys.stdin)
    result = {"success": True, "type": "text", "output": request["input"], "error": "", "metadata": {}}
    if request["function"] == "prices":
        result |= {"type": "json", "output": prices(request["input"])}
    else:
        with Path("outbox.jsonl").open("a", encoding="utf-8") as outbox:
            print(json.dumps({request["function"]: request["input"], **request["params"]}), file=outbox)
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
