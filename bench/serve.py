"""The HTTP API under load, and on a large project. Prints one JSON line a figure.

    python bench/serve.py [--binary PATH] [FIGURE ...]

The client is this script, on the same cores. It sends requests ahead of their responses, so that it costs little.
"""

import argparse
import json
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any

from common import promptscript, report, timed

CONNECTIONS = 16
AHEAD = 32
SCRIPTS = {
    "nap": "sleep(1s); give 1 to echo.mod;",
    "hold": "sleep(1h);",
    "quick": "give $prompt to echo.mod as $a; return $a.output;",
    "talk": '$line = "x"; repeat 10 { $line = $line + $line; } sleep(200ms); repeat 20000 { feedback($line); }',
}


def read_response(stream: BufferedReader) -> Any:
    status, length = int(stream.readline().split()[1]), 0
    while (line := stream.readline()) != b"\r\n":
        if line.startswith(b"content-length:"):
            length = int(line.split()[1])
    body = stream.read(length)
    assert status < 300, body
    return body


@dataclass
class Server:
    pid: int
    port: int
    token: str

    def request(self, path: str, body: object = None) -> bytes:
        text = "" if body is None else json.dumps(body)
        head = f"{'POST' if text else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}"
        return f"{head}\r\nContent-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port))

    def call(self, path: str, body: object = None) -> Any:
        with self.connect() as connection, connection.makefile("rb") as stream:
            connection.sendall(self.request(path, body))
            return json.loads(read_response(stream))

    def start(self, count: int, order: object) -> list[str]:
        """Start many runs, and give their ids."""
        request = self.request("/runs", order)

        def share(left: int) -> list[bytes]:
            bodies: list[bytes] = []
            with self.connect() as connection, connection.makefile("rb") as stream:
                while (batch := min(AHEAD, left - len(bodies))) > 0:
                    connection.sendall(request * batch)
                    bodies += [read_response(stream) for _ in range(batch)]
            return bodies

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            shares = pool.map(share, [len(range(first, count, CONNECTIONS)) for first in range(CONNECTIONS)])
            return [body.split(b'"', 4)[3].decode() for bodies in shares for body in bodies]

    def wait_for(self, run: str) -> None:
        while self.call(f"/runs/{run}")["status"] != "completed":
            time.sleep(0.005)

    def status(self, field: str) -> int:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field))

    def milliseconds(self, path: str, body: object = None) -> float:
        return statistics.median(timed(lambda: self.call(path, body)) for _ in range(21)) * 1e3


@contextmanager
def project(offers: int = 0) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        table = '[modules.m{0}]\ncommand = ["true"]\ndescription = "Job {0}"\ninput = "text"\noutput = "text"\n'
        Path(folder, "promptscript.toml").write_text("".join(table.format(n) for n in range(offers)))
        for name, script in SCRIPTS.items():
            Path(folder, f"{name}.pscript").write_text(script)
        yield Path(folder)


@contextmanager
def serve(binary: str, folder: Path) -> Iterator[Server]:
    command = [binary, "serve", "--port", "0", "--json", "--rate", "1000000"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        at = json.loads(process.stdout.readline())
        try:
            yield Server(process.pid, int(at["url"].rsplit(":", 1)[1]), at["token"])
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--binary", type=Path)
    parser.add_argument("figures", nargs="*")
    options = parser.parse_args()
    binary = str(promptscript(options.binary))

    def runs() -> None:
        def once() -> float:
            with project() as folder, serve(binary, folder) as server:
                began = time.perf_counter()
                started = server.start(10_000, {"workflow": "nap.pscript"})
                server.wait_for(server.call("/runs/last")["run"])
                took = time.perf_counter() - began
                assert len(set(started)) == 10_000
                for run in started:
                    server.wait_for(run)
                return took

        report("10,000 runs waiting 1 s, over HTTP", unit="s", promptscript=statistics.median(once() for _ in range(3)))

    def memory() -> None:
        with project() as folder:
            with serve(binary, folder) as server:
                server.start(100, {"workflow": "hold.pscript"})
                before = server.status("VmRSS")
                server.start(10_000, {"workflow": "hold.pscript"})
                kib, threads = (server.status("VmRSS") - before) / 10_000, server.status("Threads")
                report("a waiting run in a server", unit="KiB", promptscript=kib, threads_for_10_000=threads)
            began = time.perf_counter()
            with serve(binary, folder) as server:
                while server.call("/runs/last")["status"] != "running":
                    time.sleep(0.02)
                report("restart with 10,000 runs to resume", unit="s", promptscript=time.perf_counter() - began)

    def stalled() -> None:
        def once(viewers: int) -> float:
            with project() as folder, serve(binary, folder) as server:
                run = server.call("/runs", {"workflow": "talk.pscript"})["run"]
                connections = [server.connect() for _ in range(viewers)]
                for connection in connections:
                    connection.sendall(server.request(f"/runs/{run}/events"))
                return timed(lambda: server.wait_for(run)) * 1e3

        alone, watched = (statistics.median(once(viewers) for _ in range(5)) for viewers in (0, 1))
        report("a run that says 20 MB", unit="ms", with_no_viewer=alone, with_a_stalled_viewer=watched)

    def large() -> None:
        for count, offers in ((100, 10), (100_000, 1000)):
            with project(offers) as folder, serve(binary, folder) as server:
                order = {"workflow": "quick.pscript", "prompt": "hi", "wait": True}
                first = server.start(count, order)[0]

                def command(*arguments: str, folder: Path = folder) -> float:
                    line = [binary, *arguments]
                    times = [timed(lambda: subprocess.check_output(line, cwd=folder)) for _ in range(9)]
                    return statistics.median(times) * 1e3

                report(
                    f"a journal of {count:,} runs, and {offers:,} more offers",
                    unit="ms",
                    post_run=server.milliseconds("/runs", order),
                    get_run=server.milliseconds(f"/runs/{first}"),
                    get_runs=server.milliseconds("/runs"),
                    get_waits=server.milliseconds("/waits"),
                    get_modules=server.milliseconds("/modules"),
                    command_run=command("run", "quick.pscript"),
                    command_runs=command("runs"),
                    command_show=command("show", first),
                    command_check=command("check", "quick.pscript"),
                )

    figures: list[Callable[[], None]] = [runs, memory, stalled, large]
    for figure in figures:
        if figure.__name__ in options.figures or not options.figures:
            figure()


if __name__ == "__main__":
    main()
