"""What the benchmarks of the two embedded models share."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SCRATCH = Path(tempfile.gettempdir()) / "promptscript-bench"


def build() -> tuple[Path, Path]:
    """Our measuring program and the one for stock candle, built with no CPU flag."""
    command = ["cargo", "build", "--release", "-p", "promptscript-local", "--example", "measure", "--example", "stock"]
    subprocess.run(command, cwd=ROOT, check=True)
    return programs(Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release/examples")


def programs(folder: Path) -> tuple[Path, Path]:
    return folder / "measure", folder / "stock"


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


def report(figure: str, **values: object) -> None:
    rounded = {name: round(value, 3) if isinstance(value, float) else value for name, value in values.items()}
    print(json.dumps({"figure": figure, **rounded, "load": round(os.getloadavg()[0], 1)}), flush=True)
