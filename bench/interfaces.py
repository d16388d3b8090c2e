"""The same jobs through each interface, at a usual size and at ten times that. Prints one JSON line a figure.

    python bench/interfaces.py [--binary PATH]

Each time is the median in milliseconds, from the request to the decoded result, with the journal on.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from common import REPOSITORY, promptscript, report, timed
from serve import serve

sys.path.insert(0, str(REPOSITORY / "python"))
from promptscript import Project

CALLS = "foreach $n in range(takeInJson().count) {{ give $n to {0}.mod as $r; $last = $r.output; }} return $last;"
SCRIPTS = {
    "calls": "$last = null; " + CALLS.format("echo"),
    "rows": "$all = []; foreach $r in takeInJson().rows { $all = append($all, $r.name + $r.id); } return $all;",
}
# Runs a workflow on an input, and gives its last output.
Interface = Callable[[str, object], Any]


def command_line(binary: str, folder: Path, name: str, data: object) -> Any:
    line = [binary, "run", f"{name}.pscript", "--input", "-", "--json"]
    events = subprocess.check_output(line, cwd=folder, input=json.dumps(data).encode())
    return json.loads(events.splitlines()[-1])["outputs"][-1]["value"]


@contextmanager
def mcp(binary: str, folder: Path) -> Iterator[Interface]:
    with subprocess.Popen([binary, "mcp"], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        ids = itertools.count()

        def send(**message: object) -> None:
            assert process.stdin is not None
            process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            process.stdin.flush()

        def ask(method: str, **params: object) -> Any:
            assert process.stdout is not None
            send(id=next(ids), method=method, params=params)
            return json.loads(process.stdout.readline())["result"]

        def run(name: str, data: object) -> Any:
            return ask("tools/call", name=name, arguments={"input": data})["structuredContent"]["outputs"][-1]["value"]

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "bench", "version": "1"})
        send(method="notifications/initialized")
        yield run


def jobs() -> Iterator[tuple[str, str, object, Callable[[Any], bool]]]:
    """Each job's title, workflow and input, and a test of its result."""
    for count in (1, 100, 1000):
        yield f"{count:,} calls", "calls", {"count": count}, (count - 1).__eq__
    for count in (2_000, 20_000):
        rows = [{"id": n, "name": f"Customer {n}", "city": "Durban"} for n in range(count)]
        yield f"{count:,} records in and out", "rows", {"rows": rows}, [f"Customer {n}{n}" for n in range(count)].__eq__


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--binary", type=Path)
    binary = str(promptscript(parser.parse_args().binary))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "promptscript.toml").touch()
        for name, script in SCRIPTS.items():
            (folder / f"{name}.pscript").write_text(f"workflow {name}() takes json gives any;\n{script}")
        client = Project(folder, binary=binary)
        with serve(binary, folder) as server, mcp(binary, folder) as agent:

            def http(name: str, data: object) -> Any:
                run = server.call("/runs", {"workflow": name, "input": data, "wait": True})
                return run["end"]["outputs"][-1]["value"]

            interfaces: dict[str, Interface] = {
                "command": partial(command_line, binary, folder),
                "http": http,
                "mcp": agent,
                "python": lambda name, data: client.run(f"{name}.pscript", input=data).value,
            }
            for title, name, data, is_right in jobs():
                assert all(is_right(run(name, data)) is True for run in interfaces.values())
                times = {label: timed(partial(run, name, data), 9) * 1e3 for label, run in interfaces.items()}
                report(title, unit="ms", **times)

        @client.module(effect="read")
        def same(number: int) -> int:
            return number

        (folder / "lent.pscript").write_text("$last = null; " + CALLS.format("same"))
        for count in (100, 1000):
            took = timed(partial(client.run, "lent.pscript", input={"count": count}), 5)
            report(f"{count:,} calls of a Python function", unit="ms", python=took * 1e3)
        client.close()


if __name__ == "__main__":
    main()
