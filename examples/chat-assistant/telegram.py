"""Stands in for Telegram: each message becomes a line of outbox.jsonl."""

import json
import sys
from pathlib import Path


def main() -> None:
    request = json.load(sys.stdin)
    with Path("outbox.jsonl").open("a", encoding="utf-8") as outbox:
        print(json.dumps({"chat": request["params"]["chat"], "text": request["input"]}), file=outbox)
    json.dump({"success": True, "type": "text", "output": request["input"], "error": "", "metadata": {}}, sys.stdout)


if __name__ == "__main__":
    main()
