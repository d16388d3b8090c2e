"""What the benchmarks of the two embedded models share."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import build

SCRATCH = Path(tempfile.gettempdir()) / "promptscript-bench"


def programs(built: Path | None) -> tuple[Path, Path]:
    """Our measuring program and the one for stock candle, built with no CPU flag unless they are given."""
    measure, stock = (built / name if built else build("--example", name) for name in ("measure", "stock"))
    return measure, stock


@dataclass(frozen=True)
class Ran:
    lines: list[dict[str, Any]]
    seconds: float
    peak_mib: int


def run(*command: object, env: dict[str, str] | None = None) -> Ran:
    """Runs a program that prints JSON lines. GNU time measures its memory, apart from this process's."""
    started = time.perf_counter()
    timed = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    done = subprocess.run(timed, capture_output=True, text=True, env=os.environ | (env or {}), check=False)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr}")
    return Ran([json.loads(line) for line in done.stdout.splitlines()], seconds, int(done.stderr.split()[-1]) // 1024)
