"""Times `promptscript check` on Idyllic documents of 100, 1,000 and 10,000 paragraphs, as text and as a tree.

    python3 bench/idyllic.py [--binary PATH]

Each figure is the median wall time of the whole command, so the row for one paragraph shows what starting costs.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from common import promptscript, timed

SIZES = (1, 100, 1_000, 10_000)
PROJECT = """
[objects.notes]
file = "notes.txt"

[models.main]
url = "http://127.0.0.1:9/v1"
model = "never-asked"

[limits]
module_calls = 100_000
ai_calls = 100_000
"""


def paragraph(number: int) -> str:
    """Prose, a structured call, a guided call, a dynamic value and a decision, in turn."""
    draft = f"draft{number - number % 5}"
    return (
        f"Write part {number} of the report from @notes, for ann@example.org #briefly #as({draft}).",
        f"@echo(input: @{draft})",
        "@echo the last draft.",
        f'@translate(input: {{the main point of @{draft}}}, target: "Zulu")',
        f"decision {{\n  case: @{draft} is too long {{\n    Shorten it.\n  }}\n  otherwise {{\n  }}\n}}",
    )[number % 5]


def milliseconds(command: list[str], folder: Path, repeats: int) -> float:
    return 1000 * timed(lambda: subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL), repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path)
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    binary = str(promptscript(options.binary))
    print(f"{'paragraphs':>10} {'text ms':>9} {'tree ms':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "promptscript.toml").write_text(PROJECT)
        (folder / "notes.txt").write_text("Some notes.")
        for size in SIZES:
            name = f"size{size}.idyllic"
            (folder / name).write_text("\n\n".join(map(paragraph, range(size))))
            text = milliseconds([binary, "check", name], folder, options.repeats)
            subprocess.run([binary, "doc", "import", name], cwd=folder, check=True, stdout=subprocess.DEVNULL)
            tree = milliseconds([binary, "check", f"{name}.json"], folder, options.repeats)
            print(f"{size:>10,} {text:>9.1f} {tree:>9.1f}")


if __name__ == "__main__":
    main()
