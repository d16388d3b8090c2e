"""A command module for the tests. It logs each request, and does what the words in its input say."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def answer(output, **fields):
    print(json.dumps({"success": True, "output": output, **fields}))
    sys.exit(0)


request = json.load(sys.stdin)
said = request["input"]
text = said if isinstance(said, str) else json.dumps(said)
with open("calls.jsonl", "a") as log:
    log.write(json.dumps({"module": sys.argv[1], "pid": os.getpid(), **request}) + "\n")

if "STUBBORN" in text:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "HANG" in text and not Path("go").exists():
    grandchild = subprocess.Popen(["sleep", "60"])
    Path("hanging.new").write_text(f"{os.getpid()} {grandchild.pid}")
    Path("hanging.new").rename("hanging")
    for _ in range(1200):
        if Path("go").exists():
            break
        time.sleep(0.05)
    grandchild.kill()
if "FAIL" in text and not Path("fixed").exists():
    answer(None, success=False, error="it could not be done")
if "BUSY" in text and Path("calls.jsonl").read_text().count("BUSY") < 3:
    answer(None, success=False, error="busy", metadata={"retryable": True})
if text.startswith("EXEC "):
    exec(text[5:])  # noqa: S102 - each test states how the module misbehaves
answer(f"{sys.argv[1]}({text})")
