"""The Temporal engine: its cost beside Temporal's Python SDK, its growth with workers, and a kill test.

    python bench/scaling.py steps|growth|kills [--binary PATH] [--runs N] [--wait S] [--seed N]

It starts its own `temporal` server and, for `kills`, a `weed` as the S3; both must be on the PATH. `steps`
needs the `temporalio` package, and reads CPU time from /proc. `kills` exits with 1 if a promise was broken.
"""

import argparse
import asyncio
import json
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from common import promptscript, report

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# As it comes, the development server hands out 20 tasks a second, which would hide every other cost.
TUNED = ["history.transferProcessorMaxPollRPS=10000", "system.enableActivityEagerExecution=true"]
# How many kills there are, and which of them are of the server.
KILLS, SERVER_KILLS = 32, (11, 22)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def until(holds: Callable[[], object], seconds: float = 120) -> None:
    """Wait until something holds. A server that is not up yet counts as a no."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if holds():
                return
        time.sleep(0.1)
    raise TimeoutError("it never came about")


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


class Module(ThreadingHTTPServer):
    """The modules behind a URL. Each call waits, and the writes that arrive are the truth that runs are held to."""

    request_queue_size = 256

    def __init__(self, pause: float) -> None:
        writes: Counter[str] = Counter()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                with suppress(OSError, ValueError):
                    given = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
                    writes.update([given] if self.path == "/send" else [])
                    time.sleep(pause)
                    self.send_response(200)
                    self.end_headers()
                    self.wfile.write(json.dumps({"success": True, "output": given}).encode())

            def log_message(self, format: str, *args: object) -> None:
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.writes = writes
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def tables(self) -> str:
        table = '[modules.{0}]\nurl = "http://127.0.0.1:{2}/{0}"\noutput = "text"\neffect = "{1}"\n'
        return table.format("look", "read", self.server_port) + table.format("send", "write", self.server_port)


class Deployment:
    """A server, a store, and machines that are each a folder with a copy of the project file."""

    def __init__(self, stack: ExitStack, binary: Path, tuning: list[str]) -> None:
        self.stack, self.binary, self.tuning = stack, binary, tuning
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.address = f"127.0.0.1:{free_ports(1)[0]}"
        self.environment = {**os.environ, "TEMPORAL_VERSION_CHECK_DISABLED": "1", "PROMPTSCRIPT_TOKEN": "bench" * 8}
        self.store, self.settings, self.url = str(self.machine("store")), "", ""
        self.server = self.start_server()

    def machine(self, name: str) -> Path:
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def spawn(self, name: str, *command: object) -> subprocess.Popen[bytes]:
        with (self.machine(name) / "log").open("wb") as log:
            words = [str(word) for word in command]
            process = subprocess.Popen(words, cwd=self.machine(name), env=self.environment, stdout=log, stderr=log)
        self.stack.callback(stop, process)
        return process

    def start_server(self) -> subprocess.Popen[bytes]:
        flags = ["--headless", "--ip=127.0.0.1", f"--port={self.address.partition(':')[2]}", "--db-filename=db"]
        flags += [f"--dynamic-config-value={it}" for it in ["frontend.enableServerVersionCheck=false", *self.tuning]]
        server = self.spawn("server", "temporal", "server", "start-dev", "--sqlite-pragma=journal_mode=WAL", *flags)
        health = ["temporal", "operator", "cluster", "health", "--address", self.address]
        until(lambda: b"SERVING" in subprocess.run(health, capture_output=True, check=False).stdout)
        return server

    def use_bucket(self) -> None:
        ports, folder = free_ports(8), self.machine("s3")
        identity = {"name": "a", "credentials": [{"accessKey": "key", "secretKey": "s3-secret"}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = ["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-volume.max=32"]
        flags += ["-master.volumeSizeLimitMB=64", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
        flags += [f"-{service}.localSocket={folder / service}" for service in ["s3", "filer"]]
        for nth, service in enumerate(["s3", "master", "filer", "volume"]):
            flags += [f"-{service}.port={ports[2 * nth]}", f"-{service}.port.grpc={ports[2 * nth + 1]}"]
        self.spawn("s3", "weed", "server", *flags)
        first = urllib.request.Request(f"http://127.0.0.1:{ports[4]}/buckets/runs/made", b"made", method="PUT")
        until(lambda: HTTP.open(first) and socket.create_connection(("127.0.0.1", ports[0])))
        self.store = "s3://runs/bench"
        self.environment |= {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "s3-secret"}
        self.environment |= {"AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{ports[0]}"}

    def configure(self, queue: str, tables: str = "") -> None:
        self.settings = f'{tables}\n[engine]\ntemporal = "{self.address}"\nstore = "{self.store}"\nqueue = "{queue}"\n'

    def project(self, name: str) -> Path:
        (self.machine(name) / "promptscript.toml").write_text(self.settings)
        return self.machine(name)

    def worker(self, name: str, slots: int = 64) -> subprocess.Popen[bytes]:
        folder = self.project(name)
        process = self.spawn(name, self.binary, "worker", "--slots", slots)
        until(lambda: "worker ready" in (folder / "log").read_text())
        return process

    def serve(self) -> subprocess.Popen[bytes]:
        port = free_ports(1)[0]
        self.project("front")
        process, self.url = self.spawn("front", self.binary, "serve", "--port", port), f"http://127.0.0.1:{port}"
        until(lambda: self.call("/runs?limit=1") is not None)
        return process

    def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        headers = {"authorization": f"Bearer {self.environment['PROMPTSCRIPT_TOKEN']}"}
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(self.url + path, data, headers | {"content-type": "application/json"})
        with HTTP.open(request, timeout=600) as reply:
            return json.load(reply)


def steps(binary: Path, count: int) -> None:
    """One run of many calls in a row, each of which does nothing."""
    from scaling_peer import start_run

    script = "$x = 0; while ($x < toNumber($prompt)) { give $x + 1 to echo.mod as $r; $x = $r.output; } outputText($x);"
    for server, tuning in [("tuned", TUNED), ("default", [])]:
        with ExitStack() as stack:
            site = Deployment(stack, binary, tuning)
            site.configure("steps")
            (site.project("client") / "main.pscript").write_text(script)
            peer = [sys.executable, Path(__file__).resolve().with_name("scaling_peer.py"), site.address]
            workers = {"ours": site.worker("worker"), "python": site.spawn("peer", *peer)}

            def run(side: str, calls: int, site: Deployment = site) -> None:
                if side == "python":
                    assert asyncio.run(start_run(site.address, calls)) == calls
                else:
                    command = [str(binary), "run", "main.pscript", "--prompt", str(calls)]
                    assert int(subprocess.check_output(command, cwd=site.machine("client"))) == calls

            calls = count if tuning else count // 5
            walls: dict[str, list[float]] = {side: [] for side in workers}
            for side in workers:
                run(side, 5)
            before = {side: cpu_seconds(worker) for side, worker in workers.items()}
            for side in [*workers] * 3:
                began = time.perf_counter()
                run(side, calls)
                walls[side].append(time.perf_counter() - began)
            for side, worker in workers.items():
                rate = 3 * calls / (cpu_seconds(worker) - before[side])
                each = statistics.median(walls[side]) / calls * 1e3
                report("steps", server=server, side=side, steps_per_worker_cpu_s=rate, ms_per_step=each)


def growth(binary: Path, runs: int, pause: float) -> None:
    """Runs of three calls that each wait, on workers of eight slots."""
    slots = 8
    script = 'repeat 3 { give "x" to look.mod; } outputText("done");'
    with ExitStack() as stack:
        site, module = Deployment(stack, binary, TUNED), Module(pause)
        for count in [1, 2, 3]:
            site.configure(f"growth-{count}", module.tables())
            processes = [site.worker(f"worker-{nth}", slots) for nth in range(count)] + [site.serve()]
            began, order = time.perf_counter(), {"script": script, "wait": True}
            with ThreadPoolExecutor(runs * count) as pool:
                ends = list(pool.map(site.call, ["/runs"] * runs * count, [order] * runs * count))
            rate = 3 * len(ends) / (time.perf_counter() - began)
            assert all(end["status"] == "completed" for end in ends)
            report("growth", workers=count, calls_per_s=rate, ceiling=count * slots / pause)
            for process in processes:
                stop(process)


def kills(binary: Path, runs: int, chance: random.Random) -> bool:
    """Runs with writes, a file and a large value, while workers are killed and the server is too."""
    script = """give $prompt + " first" to send.mod;
        give $prompt + join(range(1000), " ") to file_writer.mod as $file;
        give $file to unpack.mod as $text;
        give $prompt + " second" to send.mod;
        outputText($text);"""
    with ExitStack() as stack:
        site, module = Deployment(stack, binary, TUNED), Module(0.05)
        site.use_bucket()
        site.configure("kills", module.tables())
        workers, began = [site.worker(f"worker-{nth}", 16) for nth in range(3)], time.monotonic()
        site.serve()

        def start(number: int) -> str:
            order = {"script": script, "prompt": f"run {number}:", "request_id": str(number)}
            until(lambda: site.call("/runs", order), 600)
            return str(number)

        def settle(wait: dict[str, Any]) -> None:
            """Do as an operator would: look up whether the write arrived."""
            arrived = any(f'"{write}"' in wait["question"] for write in list(module.writes))
            site.call(f"/waits/{wait['id']}", {"decision": "done" if arrived else "approve"})
            tally["unknown_arrived" if arrived else "unknown_not_arrived"] += 1

        def harass() -> None:
            """Kill something whenever another share of the writes has arrived."""
            for nth in range(1, KILLS + 1):
                while len(module.writes) < 0.95 * 2 * runs * nth / KILLS and not is_over.is_set():
                    time.sleep(chance.uniform(0, 0.1))
                if nth in SERVER_KILLS:
                    stop(site.server)
                    site.server = site.start_server()
                    tally["server_kills"] += 1
                else:
                    # Its disk goes with it.
                    victim = chance.randrange(3)
                    stop(workers[victim])
                    workers[victim] = site.worker(f"worker-{2 + nth}", 16)
                    tally["worker_kills"] += 1

        tally: Counter[str] = Counter()
        pool, is_over = stack.enter_context(ThreadPoolExecutor(5)), threading.Event()
        stack.callback(is_over.set)
        harassing, starts = pool.submit(harass), pool.map(start, range(runs))
        listed: list[dict[str, Any]] = []
        while len(listed) < runs or any(not run["ended"] for run in listed):
            assert time.monotonic() - began < 3600, "some runs never ended"
            time.sleep(3)
            with suppress(OSError), ThreadPoolExecutor(16) as operators:
                listed = site.call(f"/runs?limit={runs}")
                # One that fails, because the list lags or the server is down, is met again.
                operators.map(settle, [wait for run in listed for wait in run["waiting"]])
        is_over.set()
        harassing.result()
        seconds, numbers = time.monotonic() - began, " ".join(map(str, range(1000)))
        ends = pool.map(lambda run: site.call(f"/runs/{run['run']}")["end"], listed)
        outputs = Counter(output["value"].strip() for end in ends for output in end["outputs"])
        lost = sum(outputs[f"run {number}:{numbers}"] != 1 for number in starts)
        repeated, missing = sum(module.writes.values()) - len(module.writes), 2 * runs - len(module.writes)
        report(
            "kills", runs=runs, lost=lost, writes_repeated=repeated, writes_missing=missing, seconds=seconds, **tally
        )
        return not (lost or repeated or missing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["steps", "growth", "kills"])
    parser.add_argument("--binary", type=Path)
    parser.add_argument("--runs", type=int, help="calls for steps, runs a worker for growth, runs for kills")
    parser.add_argument("--wait", type=float, default=2, help="the seconds that a call of growth takes")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    # So that the servers are stopped then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binary = promptscript(given.binary, "--features", "temporal")
    if given.part == "steps":
        steps(binary, given.runs or 200)
    elif given.part == "growth":
        growth(binary, given.runs or 24, given.wait)
    elif not kills(binary, given.runs or 1000, random.Random(given.seed)):
        sys.exit(1)


if __name__ == "__main__":
    main()
