"""Mistreats the real binary, and counts what came of it. Exits with 1 if any promise was broken.

    python bench/crashes.py [--binary PATH] [--kills 1000] [--seed 1]

Its module is a shell script that adds each write to a file, which is the truth that the runs are held
to. The full disk is a small tmpfs, so that part needs root.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from common import promptscript, report

# A module whose runtime dies as it starts gets no request, and like any real one does nothing then.
MODULE = r"""read -r request || exit 1; input=${request#*\"input\":\"}; input=${input%%\"*}
[ "$1" = send ] && echo "$input" >> "$2"
echo "{\"success\": true, \"output\": \"<$input>\"}"
"""
SCRIPT = """
foreach $i in range(6) {
    feedback("round " + $i);
    give "look " + $i to look.mod as $seen;
    give "one " + $i to send.mod as $sent;
    parallel foreach $j in range(3) as $all { give "many " + $i + $j to send.mod as $r; yield $r.output; }
    outputText($seen + $sent + join($all, ""));
}
"""


class Project:
    """A project folder, with the record of its writes kept in another."""

    def __init__(self, binary: Path, folder: Path, outside: Path) -> None:
        self.binary, self.folder, self.sent = binary, folder, outside / "sent.txt"
        self.said: Counter[str] = Counter()
        self.sent.write_text("")
        (folder / "module.sh").write_text(MODULE)
        (folder / "main.pscript").write_text(SCRIPT)
        table = '[modules.{0}]\ncommand = ["sh", "module.sh", "{0}", "{2}"]\noutput = "text"\neffect = "{1}"\n'
        modules = table.format("look", "read", self.sent) + table.format("send", "write", self.sent)
        (folder / "promptscript.toml").write_text(modules)

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        command = [str(self.binary), *arguments, "--json"]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def end_of(self, process: subprocess.Popen[bytes]) -> dict[str, Any]:
        """A process's `end` event, or nothing if it was killed first."""
        events = [json.loads(line) for line in process.communicate()[0].splitlines(True) if line.endswith(b"\n")]
        self.said.update(event["text"] for event in events if event["event"] == "feedback")
        return dict(events[-1]) if events and events[-1]["event"] == "end" else {}

    def next_command(self, end: dict[str, Any], counts: Counter[str]) -> list[str]:
        """What an operator who can see the other side would do next."""
        if end.get("status") != "waiting":
            return ["run", "main.pscript", "--request-id", "the one"]
        wait = end["waiting"][0]
        write = wait["question"].split('"')[1]
        happened = write in self.sent.read_text().splitlines()
        counts["unknown_writes_found_done" if happened else "unknown_writes_sent_again"] += 1
        return ["approve", wait["id"], *(["--done", "--output", f"<{write}>"] if happened else [])]

    def finish(self, end: dict[str, Any], counts: Counter[str]) -> dict[str, Any]:
        while end.get("status") != "completed":
            end = self.end_of(self.start(*self.next_command(end, counts)))
            assert end["status"] in ("completed", "waiting"), end
        return end

    def judge(self, end: dict[str, Any], unbroken: dict[str, Any], counts: Counter[str]) -> None:
        writes = Counter(self.sent.read_text().splitlines())
        counts["runs"] += 1
        counts["wrong_outputs"] += end["outputs"] != unbroken["outputs"]
        counts["repeated_writes"] += writes.total() - len(writes)
        counts["lost_writes"] += 24 - len(writes)
        counts["repeated_feedback"] += self.said.total() - len(self.said)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--binary", type=Path)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    binary, chance = promptscript(options.binary), random.Random(options.seed)
    scratch = tempfile.TemporaryDirectory()

    def new_project(folder: Path | None = None) -> Project:
        outside = Path(tempfile.mkdtemp(dir=scratch.name))
        return Project(binary, folder or Path(tempfile.mkdtemp(dir=outside)), outside)

    duration, unbroken = float("inf"), dict[str, Any]()
    for _ in range(5):
        began = time.perf_counter()
        unbroken = new_project().finish({}, Counter())
        duration = min(duration, time.perf_counter() - began)

    def kill_at_random(project: Project, command: list[str], counts: Counter[str]) -> dict[str, Any]:
        process = project.start(*command)
        time.sleep(chance.uniform(0, duration))
        process.kill()
        end = project.end_of(process)
        counts["kills"] += not end
        return end

    kills: Counter[str] = Counter()
    while kills["kills"] < options.kills:
        project, end = new_project(), dict[str, Any]()
        while end.get("status") != "completed" and kills["kills"] < options.kills:
            end = kill_at_random(project, project.next_command(end, kills), kills)
        project.judge(project.finish(end, kills), unbroken, kills)

    races: Counter[str] = Counter()
    while races["runs"] < options.kills // 10:
        project = new_project()
        if not kill_at_random(project, project.next_command({}, races), Counter()):
            ends = [project.end_of(rival) for rival in [project.start("resume", "last") for _ in range(2)]]
            races["second_resume_refused"] += any((end["error"] or {}).get("code") == "run-owned" for end in ends)
            project.judge(project.finish({}, races), unbroken, races)

    disks: Counter[str] = Counter()
    for kib in range(16, 816, 8) if os.geteuid() == 0 else []:
        folder = Path(tempfile.mkdtemp(dir=scratch.name))
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={kib}k", "tmpfs", folder], check=True)
        try:
            project = new_project(folder)
            end = project.end_of(project.start(*project.next_command({}, disks)))
            disks[f"ended_{end['status']}"] += 1
            subprocess.run(["mount", "-o", "remount,size=64m", folder], check=True)
            project.judge(project.finish(end, disks), unbroken, disks)
        finally:
            subprocess.run(["umount", folder], check=True)

    trials = {"killed at random": kills, "two resumes at once": races, "full disk": disks}
    for name, counts in trials.items():
        report(name, **dict(sorted(counts.items())))
    faults = ("wrong_outputs", "repeated_writes", "lost_writes", "repeated_feedback")
    return int(any(counts[fault] for counts in trials.values() for fault in faults))


if __name__ == "__main__":
    sys.exit(main())
