"""An MCP server on standard streams whose tools misbehave on request.

It appends each message that it gets to `messages.jsonl`, and the ids of its processes to `pids`.
"""

import json
import os
import signal
import subprocess
import sys
import time
from typing import Any

TREE = {
    "type": "object",
    "properties": {
        "root-node": {"$ref": "#/$defs/Node"},
        "size": {"anyOf": [{"$ref": "#/$defs/Size"}, {"type": "null"}]},
    },
    "required": ["root-node"],
    "$defs": {
        "Size": {"type": "string", "enum": ["small", "large"]},
        "Node": {
            "type": "object",
            "properties": {"n": {"type": "integer"}, "below": {"type": "array", "items": {"$ref": "#/$defs/Node"}}},
            "required": ["n"],
        },
    },
}
DOUBLING = {
    "type": "object",
    "properties": {"deep": {"$ref": "#/$defs/0"}},
    "$defs": {str(n): {"properties": {side: {"$ref": f"#/$defs/{n + 1}"} for side in "ab"}} for n in range(60)},
}
NOTHING = {"type": "object"}
TOOLS = [
    {"name": "plant.tree", "inputSchema": TREE},
    {"name": "doubling", "inputSchema": DOUBLING},
    {"name": "mail", "inputSchema": {"type": "object", "properties": {"to": {"type": "string"}}}},
    {"name": "die", "inputSchema": NOTHING},
    {"name": "die_reading", "inputSchema": NOTHING, "annotations": {"readOnlyHint": True}},
    {"name": "hang", "inputSchema": NOTHING, "annotations": {"readOnlyHint": True}},
]


def answer(method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    """The result of a request, or None to leave it unanswered."""
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "ttlMs": 0, "cacheScope": "private"}
    if method == "initialize":
        about = {"name": "unruly", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": TOOLS[2:]} if params.get("cursor") else {"tools": TOOLS[:2], "nextCursor": "more"}
    if params["name"].startswith("die"):
        sys.exit("out of cheese")
    if params["name"] == "hang":
        return None
    return {"content": [{"type": "text", "text": json.dumps(params["arguments"])}]}


def main() -> None:
    # Like a server behind a launcher, it has a child that holds its streams open.
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    with open("pids", "a") as pids:
        print(os.getpid(), helper.pid, file=pids)
    for line in sys.stdin:
        with open("messages.jsonl", "a") as log:
            log.write(line)
        message = json.loads(line)
        reply = {"jsonrpc": "2.0", "id": message.get("id")}
        if message["method"] == "initialize" and "--newest" in sys.argv:
            print(json.dumps(reply | {"error": {"code": -32601, "message": "Method not found"}}), flush=True)
        elif "id" in message and (result := answer(message["method"], message.get("params") or {})):
            print(json.dumps(reply | {"result": result | {"resultType": "complete"}}), flush=True)
    if "--saves" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(0.05)
        with open("saved", "w") as saved:
            saved.write("yes")


if __name__ == "__main__":
    main()
