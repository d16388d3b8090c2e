"""How often each planner finds the right modules and parameters, and how long the one with no key takes.

Every row goes through `promptscript ask --plan-only`. A model's recorded replies are served again from loopback, so
they pass through the same checks as live ones. Nothing is run, and no model that writes is loaded.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from common import REPOSITORY, promptscript, report

DATA = REPOSITORY / "bench" / "data"
# The sets that the weights are fitted to, and all of them.
FITTED = ["plans-dev", "plans-tuning", "plans-varied", "plans-own", "plans-blind", "plans-blind-2"]
SETS = [*FITTED, "plans-held-out", "plans-blind-3"]
# Planning sees only a file's name and kind, and its first bytes tell the kind.
HEADS = {
    ".png": b"\x89PNG\r\n\x1a\n\0",
    ".jpg": b"\xff\xd8\xff\0",
    ".jpeg": b"\xff\xd8\xff\0",
    ".gif": b"GIF89a\0",
    ".webp": b"RIFF\0\0\0\0WEBP",
    ".mp3": b"ID3\0",
    ".wav": b"RIFF\0\0\0\0WAVE",
    ".mp4": b"\0\0\0\x18ftypmp42",
    ".m4a": b"\0\0\0\x18ftypM4A ",
    ".mov": b"\0\0\0\x14ftypqt  \0\0\0\0",
    ".ogg": b"OggS\0",
    ".flac": b"fLaC\0",
    ".webm": b"\x1a\x45\xdf\xa3\0",
    ".bmp": b"BM\0",
}
TEXT = r'"""(?s:.*?)"""|"(?:[^"\\]|\\.)*"'
ALIASES = {"target": "target|language", "filename": "filename|name"}

Row = dict[str, Any]


@dataclass
class Outcome:
    """What came of planning one row."""

    script: str
    chain: list[str]
    error: str | None
    seconds: float

    @property
    def valid(self) -> bool:
        """A checked plan, or a proper refusal."""
        return self.error in (None, "no-module", "unsure")


def path_of(name: str) -> Path:
    """The file of a set, which is named by its path or by its stem in bench/data."""
    return Path(name) if name.endswith(".jsonl") else DATA / f"{name}.jsonl"


def rows(name: str) -> list[Row]:
    return [json.loads(line) for line in path_of(name).read_text().splitlines()]


def settings_of(name: str) -> str:
    """The project's own modules, for a set that has a TOML file beside it."""
    path = path_of(name).with_suffix(".toml")
    return path.read_text() if path.exists() else ""


@contextmanager
def project(settings: str, files: list[str]) -> Iterator[str]:
    """The folder of a new project, with a stand-in for each file."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "promptscript.toml").write_text(settings)
        for name in files:
            Path(folder, name).write_bytes(HEADS.get(Path(name).suffix.lower(), b"text"))
        yield folder


def ask(binary: Path, row: Row, flag: str, settings: str = "") -> list[Row]:
    """The events of `ask` on a row, in a new project."""
    with project(settings, row["files"]) as folder:
        command = [str(binary), "ask", flag, "--json", *(f"--file={name}" for name in row["files"])]
        printed = subprocess.run([*command, "--", row["request"]], cwd=folder, capture_output=True, check=False).stdout
    return [json.loads(line) for line in printed.splitlines()]


def plan(binary: Path, row: Row, settings: str = "") -> Outcome:
    began = time.perf_counter()
    events = ask(binary, row, "--plan-only", settings)
    seconds = time.perf_counter() - began
    found: Row = next((event for event in events if event["event"] == "plan"), {"script": "", "chain": []})
    return Outcome(found["script"], found["chain"], (events[-1]["error"] or {}).get("code"), seconds)


def has_parameter(script: str, module: str, name: str, value: object) -> bool:
    """Whether a call of the module sets the parameter to this value."""
    first, _, function = module.partition(".")
    target = re.escape(f"{first}.mod" + (f".{function}" if function else ""))
    setting = (
        rf"\b(?:{ALIASES.get(name, name)})\s*=\s*{re.escape(json.dumps(value, ensure_ascii=False))}\s*(?:,|;|else)"
    )
    return re.search(rf'to {target}\b(?:{TEXT}|[^;{{"])*?{setting}', script) is not None


def is_right(row: Row, outcome: Outcome) -> bool:
    """The chain is one of the row's, with every stated parameter. Where no module can do it, there is no plan."""
    if not row["chains"]:
        return outcome.error in ("no-module", "unsure")
    stated = [(module, *item) for module, params in row.get("params", {}).items() for item in params.items()]
    return outcome.chain in row["chains"] and all(has_parameter(outcome.script, *each) for each in stated)


def score(figure: str, results: list[tuple[Row, Outcome]], **more: float) -> None:
    wrong = [(row, outcome) for row, outcome in results if not is_right(row, outcome)]
    for row, outcome in wrong:
        print(f"{row['id']}: {row['request']!r} gave {outcome.error or outcome.chain}", file=sys.stderr)
    report(
        figure,
        rows=len(results),
        valid=sum(outcome.valid for _, outcome in results),
        right=len(results) - len(wrong),
        wrong_plan=sum(outcome.error is None for _, outcome in wrong),
        no_plan=sum(outcome.error is not None for _, outcome in wrong),
        **more,
    )


@contextmanager
def replaying(reply: str) -> Iterator[str]:
    """The settings of a model that always gives this reply, so that only its first try can pass."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            choice = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, format: str, *args: object) -> None:
            """Keep quiet."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f'[models.main]\nurl = "http://127.0.0.1:{server.server_port}/v1"\nmodel = "recorded"\n'
        server.shutdown()


def score_model(binary: Path) -> None:
    replies = {row["id"]: row["reply"] for row in rows("plans-dev-replies")}
    results = []
    for row in rows("plans-dev"):
        with replaying(replies[row["id"]]) as settings:
            results.append((row, plan(binary, row, settings)))
    score("planner with a model, plans-dev", results)


def score_search(binary: Path, name: str) -> None:
    # The first request may have to fetch the models.
    plan(binary, rows(name)[0])
    results = [(row, plan(binary, row, settings_of(name))) for row in rows(name)]
    seconds = [outcome.seconds for _, outcome in results]
    score(f"planner with no key, {name}", results, median_seconds=statistics.median(seconds), most_seconds=max(seconds))


def export(binary: Path, folder: Path) -> None:
    """Write the prompt, and each request's message, for a model to answer."""
    with (folder / "requests.jsonl").open("w") as requests:
        for row in rows("plans-dev"):
            shown = ask(binary, row, "--show-prompt")[-1]["outputs"][0]["value"]
            prompt, _, message = shown.partition("\n\n# This request\n\n")
            print(json.dumps({"id": row["id"], "message": message}, ensure_ascii=False), file=requests)
    (folder / "prompt.txt").write_text(prompt + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["model", *SETS], help="names in bench/data, or .jsonl files")
    parser.add_argument("--binary", type=Path, help="use this build, and make no release build")
    parser.add_argument("--export", type=Path, metavar="FOLDER", help="write the prompt and the messages there")
    arguments = parser.parse_args()
    binary = promptscript(arguments.binary)
    if arguments.export:
        export(binary, arguments.export)
        return
    for name in arguments.sets:
        if name == "model":
            score_model(binary)
        else:
            score_search(binary, name)


if __name__ == "__main__":
    main()
