"""Sends signed webhooks to a server that is killed again and again. Exits with 1 if any promise was broken.

    python bench/webhooks.py [--binary PATH] [--events 10000] [--kills 50] [--senders 32] [--seed 1]

A sender sends an event until it is accepted, and then never again, except that one in twenty is repeated on
purpose. Each event must have exactly one run in the journal. Then a handler that never ends is flooded, and all
past its queue must get a 429.
"""

import argparse
import hmac
import http.client
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from common import promptscript, report

SECRET = "the benchmark's secret"
CONCURRENCY = 16
SETTINGS = """
[triggers]
queue = {queue}
concurrency = {concurrency}
daily_budget = 10_000_000

[modules.shop.events]
order = {{ webhook = true, secret_env = "HOOK_SECRET", id = "id" }}
jam = {{ webhook = true, secret_env = "HOOK_SECRET", id = "id" }}
"""
SCRIPT = """
on shop.mod.order as $order { outputText($order.id); }
on shop.mod.jam { sleep(1h); }
"""


class Server:
    """A server for a project, with a connection to it for each thread."""

    def __init__(self, binary: Path, folder: Path, queue: int) -> None:
        self.binary, self.folder = binary, folder
        # Nobody connects while it is held, so no request can reach a port that the server has given up.
        self.restarting = threading.Lock()
        self.own = threading.local()
        (folder / "promptscript.toml").write_text(SETTINGS.format(queue=queue, concurrency=CONCURRENCY))
        (folder / "main.pscript").write_text(SCRIPT)
        self.start()

    def start(self) -> None:
        command = [str(self.binary), "serve", "--port", "0", "--json"]
        variables = {**os.environ, "HOOK_SECRET": SECRET}
        with (self.folder / "serve.log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=variables, stdout=subprocess.PIPE, stderr=log)
        assert self.process.stdout
        self.port = urlsplit(json.loads(self.process.stdout.readline())["url"]).port

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def restart(self) -> None:
        with self.restarting:
            self.kill()
            self.start()

    def post(self, path: str, body: bytes, headers: dict[str, str]) -> int:
        """The status of the response, or 0 if there was none."""
        try:
            if not getattr(self.own, "connection", None):
                with self.restarting:
                    self.own.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
                    self.own.connection.connect()
            self.own.connection.request("POST", path, body, headers)
            response = self.own.connection.getresponse()
            response.read()
            return int(response.status)
        except (OSError, http.client.HTTPException):
            self.own.connection.close()
            self.own.connection = None
            return 0

    def hook(self, event: str, number: int) -> int:
        body = json.dumps({"id": f"order-{number}", "note": "x" * 200}).encode()
        signature = "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        headers = {"X-Hub-Signature-256": signature, "Content-Type": "application/json"}
        return self.post(f"/hooks/shop/{event}", body, headers)

    def rows(self, file: str, query: str) -> list[Any]:
        with closing(sqlite3.connect(self.folder / ".promptscript" / file, timeout=30)) as db:
            return db.execute(query).fetchall()

    def wait_until_idle(self) -> None:
        """Wait for as long as the queue keeps shrinking."""
        left, since = -1, time.monotonic()
        while left != 0 and time.monotonic() - since < 60:
            time.sleep(0.05)
            if left != (left := self.rows("triggers.db", "SELECT count(*) FROM firings")[0][0]):
                since = time.monotonic()


def deliver(server: Server, events: int, kills: int, senders: int, chance: random.Random) -> bool:
    """Send every event until it is accepted, and count its runs."""
    numbers = list(range(events)) + chance.sample(range(events), events // 20)
    chance.shuffle(numbers)
    fatal = set(chance.sample(range(len(numbers)), kills))

    def send(index: int) -> list[int]:
        if index in fatal:
            server.restart()
        statuses = [server.hook("order", numbers[index])]
        while statuses[-1] in (0, 429, 503) and len(statuses) < 2000:
            time.sleep(0.02)
            statuses.append(server.hook("order", numbers[index]))
        return statuses

    began = time.monotonic()
    with ThreadPoolExecutor(senders) as pool:
        statuses = Counter(status for attempts in pool.map(send, range(len(numbers))) for status in attempts)
    sent = time.monotonic() - began
    server.wait_until_idle()
    took = time.monotonic() - began

    ends = [json.loads(end or "{}") for (end,) in server.rows("journal.db", "SELECT report FROM runs")]
    runs = Counter(end["outputs"][0]["value"] for end in ends if end.get("status") == "completed")
    lost = sum(f"order-{number}" not in runs for number in range(events))
    twice = sum(count > 1 for count in runs.values())
    accepted = sum(count for status, count in statuses.items() if 200 <= status < 300)
    report(
        "webhooks with kills" if kills else "webhooks",
        events=events,
        kills=kills,
        accepted=accepted,
        cut_off=statuses[0],
        runs=len(ends),
        lost=lost,
        run_twice=twice,
        accepted_per_second=accepted / sent,
        runs_per_second=len(ends) / took,
    )
    return (accepted, len(ends), lost, twice) == (len(numbers), events, 0, 0)


def flood(server: Server, queue: int, senders: int) -> bool:
    """Send twice what a stuck handler has room for."""
    with ThreadPoolExecutor(senders) as pool:
        statuses = Counter(pool.map(lambda number: server.hook("jam", number), range(2 * (queue + CONCURRENCY))))
    refused = statuses.pop(429, 0)
    accepted = sum(count for status, count in statuses.items() if 200 <= status < 300)
    other_watch = server.hook("order", 0)
    report("overload", queue=queue, accepted=accepted, refused_with_429=refused, other_watch=other_watch)
    return accepted == statuses.total() and queue <= accepted <= queue + CONCURRENCY and other_watch // 100 == 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path)
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--senders", type=int, default=32)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    binary = promptscript(options.binary)
    chance, held = random.Random(options.seed), True
    for kills in (0, options.kills, None):
        queue = options.events // 10 if kills is None else options.events
        with tempfile.TemporaryDirectory() as folder:
            server = Server(binary, Path(folder), queue)
            try:
                if kills is None:
                    held &= flood(server, queue, options.senders)
                else:
                    held &= deliver(server, options.events, kills, options.senders, chance)
            finally:
                server.kill()
    sys.exit(0 if held else 1)


if __name__ == "__main__":
    main()
