"""Times the language server, from a keystroke to its diagnostics, on files of 1,000 lines.

    python3 bench/lsp.py [--binary PATH] [--lines N] [--size N]

Each file is tried in an empty project, in one with 1,000 offers, and in one with 1,000 saved workflows. A fifth of its
lines call a different one of those each. A misspelt module is typed into its middle and taken out again, a key at a
time, so that most checks also search the project for a hint.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from common import promptscript, report

Json = dict[str, Any]
ROUNDS = 3


class Editor:
    """A client of one server, with one file open."""

    def __init__(self, binary: Path, file: Path, text: str) -> None:
        self.server = subprocess.Popen([binary, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.uri, self.version = file.as_uri(), 0
        self.request("initialize", {"capabilities": {}})
        self.send({"method": "initialized", "params": {}})
        opened = {"uri": self.uri, "languageId": "", "version": 0, "text": text}
        self.send({"method": "textDocument/didOpen", "params": {"textDocument": opened}})

    def send(self, message: Json) -> None:
        assert self.server.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self) -> Json:
        assert self.server.stdout
        length = int(self.server.stdout.readline().split()[1])
        message: Json = json.loads(self.server.stdout.read(length + 2))
        return message

    def request(self, method: str, params: Json | None) -> Any:
        self.send({"id": 1, "method": method, "params": params})
        return self.receive()["result"]

    def diagnostics(self) -> list[Json]:
        published = self.receive()["params"]
        assert published["version"] == self.version
        return list(published["diagnostics"])

    def type(self, line: int, start: int, end: int, text: str) -> list[Json]:
        self.version += 1
        span = {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}
        document = {"uri": self.uri, "version": self.version}
        params = {"textDocument": document, "contentChanges": [{"range": span, "text": text}]}
        self.send({"method": "textDocument/didChange", "params": params})
        return self.diagnostics()

    def close(self) -> None:
        self.request("shutdown", None)
        self.send({"method": "exit"})
        self.server.communicate()


def script(module: str, n: int) -> str:
    """Five lines of PromptScript."""
    return (
        f'give $prompt + " {n}" to {module}.mod as $r{n};\n'
        f"if ($r{n}.success && length($prompt) > {n}) {{\n    outputText(upper($r{n}.output));\n}}\n\n"
    )


def document(module: str, n: int) -> str:
    """Five lines of Idyllic."""
    return f'@{module}("item {n}") #as(r{n})\n\nSay what @r{n} means\nfor {{the reader in question}} #briefly.\n\n'


def fill(folder: Path, kind: str, size: int) -> list[str]:
    """Write a project, and give the modules to call."""
    names = [f"job{n}" for n in range(size)] if kind != "empty" else []
    offer = 'command = ["true"]\ninput = "text"\noutput = "text"\neffect = "read"\nparams.tone = { type = "text" }\n'
    tables = [f"[modules.{name}]\n{offer}" for name in names if kind == "offers"]
    (folder / "promptscript.toml").write_text("[limits]\nai_calls = 100_000\n" + "".join(tables))
    for n, name in enumerate(names if kind == "workflows" else []):
        path = folder / f"team{n % 20}" / f"{name}.pscript"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"workflow {name} takes text gives text;\n" + "".join(script("echo", i) for i in range(4)))
        # A file is read afresh each time until it is two seconds old.
        os.utime(path, (time.time() - 60,) * 2)
    return names or ["echo"]


def measure(binary: Path, file: Path, modules: list[str], lines: int, label: str) -> None:
    write, typed = (script, "give 1 to jbo7.mod;") if file.suffix == ".pscript" else (document, "Now ask @jbo7 too.")
    text = "".join(write(modules[n % len(modules)], n) for n in range(lines // 5))
    line, keys, menus = lines // 10 * 5 - 1, [], []
    began = time.perf_counter()
    editor = Editor(binary, file, text)
    assert (found := editor.diagnostics()) == [], found[0]
    first = time.perf_counter() - began
    strokes = [(at, at, key) for at, key in enumerate(typed)] + [(at, at + 1, "") for at in range(len(typed))][::-1]
    for start, end, key in strokes * ROUNDS:
        began = time.perf_counter()
        found = editor.type(line, start, end, key)
        keys.append(time.perf_counter() - began)
        if key == "j":
            assert any(it["code"].startswith("unknown-m") for it in found)
            place = {"textDocument": {"uri": editor.uri}, "position": {"line": line, "character": start + 1}}
            began = time.perf_counter()
            assert editor.request("textDocument/completion", place)["items"]
            menus.append(time.perf_counter() - began)
    assert found == []
    editor.close()
    report(
        f"{file.suffix[1:]}, {label}",
        lines=lines,
        start_to_first_ms=first * 1000,
        key_median_ms=statistics.median(keys) * 1000,
        key_worst_ms=max(keys) * 1000,
        completion_ms=statistics.median(menus) * 1000,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path)
    parser.add_argument("--lines", type=int, default=1000, help="of the file that is typed in")
    parser.add_argument("--size", type=int, default=1000, help="how many offers or saved workflows")
    options = parser.parse_args()
    binary = promptscript(options.binary)
    for kind in ["empty", "offers", "workflows"]:
        with tempfile.TemporaryDirectory() as folder:
            modules = fill(Path(folder), kind, options.size)
            for name in ["main.pscript", "main.idyllic"]:
                label = "empty project" if kind == "empty" else f"{options.size} {kind}"
                measure(binary, Path(folder) / name, modules, options.lines, label)


if __name__ == "__main__":
    main()
