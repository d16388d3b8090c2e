"""What the benchmarks share: building our side, timing, and printing figures."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


def build(*target: str) -> Path:
    """Build one release target, such as `--bin promptscript`, and give its path."""
    command = ["cargo", "build", "--release", "--quiet", "--message-format=json-render-diagnostics", *target]
    lines = subprocess.run(command, cwd=REPOSITORY, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return Path([path for line in lines if (path := json.loads(line).get("executable"))][-1])


def promptscript(given: Path | None, *options: str) -> Path:
    """The binary to measure: the one given, or else a release build."""
    return (given or build("--bin", "promptscript", *options)).resolve()


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    """The median seconds that some work takes."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def report(figure: str, **values: float | str | bool) -> None:
    """Print one figure as a line of JSON."""
    rounded = {name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in values.items()}
    print(json.dumps({"figure": figure, **rounded}), flush=True)
