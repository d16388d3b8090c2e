"""A command module that stands in for a mail service: it adds each message to outbox.txt."""

import json
import sys
from pathlib import Path

request = json.load(sys.stdin)
with Path("outbox.txt").open("a", encoding="utf-8") as outbox:
    outbox.write(f"To: {request['params']['to']}\n{request['input']}\n\n")
json.dump({"success": True, "output": f"sent to {request['params']['to']}"}, sys.stdout)
