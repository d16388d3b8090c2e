"""Compares `unpack` with Python's markitdown on generated PDF, DOCX and XLSX files.

    pip install 'markitdown[pdf,docx,xlsx]' reportlab python-docx openpyxl
    python bench/unpack.py [--binary PATH]

Prints one line of JSON for each figure. Our time is a whole `promptscript run`, with its start, its journal and its
child process. markitdown's is one warm `convert` call, without its imports. Memory is the peak of our largest
process, and needs GNU time.
"""

import argparse
import importlib
import random
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from common import promptscript, report, timed

SCRIPT = "foreach $file in takeInJson() { give $file to unpack.mod as $text; outputText($text.output); }"
WORDS = ["order", "invoice", "the", "of", "delivery", "quarter", "and", "supplier", "payment", "is", "review", "in"]
ROWS_A_PAGE = 50


def pages(count: int) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """Each page's heading, paragraphs and table. The heading holds a mark that shows the page was read."""
    rng = random.Random(1)
    for page in range(count):
        paragraphs = [" ".join(rng.choices(WORDS, k=80)) + "." for _ in range(4)]
        rows = [[rng.choice(WORDS), str(rng.randrange(100)), f"{rng.random() * 99:.2f}"] for _ in range(5)]
        yield f"Section mark{page}", paragraphs, [["Item", "Count", "Price"], *rows]


def write_pdf(path: Path, count: int) -> None:
    platypus = importlib.import_module("reportlab.platypus")
    styles = importlib.import_module("reportlab.lib.styles").getSampleStyleSheet()
    story = []
    for heading, paragraphs, rows in pages(count):
        story.append(platypus.Paragraph(heading, styles["Heading1"]))
        story += [platypus.Paragraph(text, styles["BodyText"]) for text in paragraphs]
        story += [platypus.Table(rows, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")]), platypus.PageBreak()]
    platypus.SimpleDocTemplate(str(path)).build(story)


def write_docx(path: Path, count: int) -> None:
    document = importlib.import_module("docx").Document()
    for heading, paragraphs, rows in pages(count):
        document.add_heading(heading)
        for text in paragraphs:
            document.add_paragraph(text)
        for row, texts in zip(document.add_table(len(rows), len(rows[0])).rows, rows, strict=True):
            for cell, text in zip(row.cells, texts, strict=True):
                cell.text = text
    document.save(str(path))


def write_xlsx(path: Path, count: int) -> None:
    rng = random.Random(1)
    workbook = importlib.import_module("openpyxl").Workbook()
    workbook.active.append(["Page", "Id", "Item", "Count", "Price", "Note"])
    for row in range(count * ROWS_A_PAGE):
        numbers = [rng.randrange(100), round(rng.random() * 99, 2)]
        note = " ".join(rng.choices(WORDS, k=4))
        workbook.active.append([f"mark{row // ROWS_A_PAGE}", row, rng.choice(WORDS), *numbers, note])
    workbook.save(path)


def ours(binary: Path, file: Path) -> str:
    """Runs the script on a file, and leaves its peak memory in the file `peak`."""
    command = ["time", "-f", "%M", "-o", "peak", str(binary), "run", "unpack.pscript", "--file", file.name]
    return subprocess.run(command, cwd=file.parent, check=True, capture_output=True, text=True).stdout


def median_seconds(read: Callable[[], object], count: int, runs: int) -> float:
    """The median time of reading a file, after one reading that is checked for every page."""
    found = set(re.findall(r"mark\d+", str(read())))
    if len(found) != count:
        raise SystemExit(f"only {len(found)} of {count} pages were read")
    return timed(read, runs)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compares `unpack` with markitdown.")
    parser.add_argument("--binary", type=Path)
    parser.add_argument("--pages", type=int, default=100, help="the size of the smaller files")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    binary = promptscript(args.binary)
    peer = importlib.import_module("markitdown").MarkItDown()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "unpack.pscript").write_text(SCRIPT)
        for kind, write in {"pdf": write_pdf, "docx": write_docx, "xlsx": write_xlsx}.items():
            measured = []
            for count in (args.pages, 10 * args.pages):
                file = folder / f"{count}.{kind}"
                write(file, count)
                seconds = median_seconds(partial(ours, binary, file), count, args.runs)
                measured.append((1000 * seconds, int((folder / "peak").read_text()) / 1024))
            (ms, mib), (ms_10x, mib_10x) = measured
            peer_ms = 1000 * median_seconds(
                partial(peer.convert, folder / f"{args.pages}.{kind}"), args.pages, args.runs
            )
            report(f"unpack_{kind}", pages=args.pages, ms=ms, markitdown_ms=peer_ms, times_faster=peer_ms / ms)
            report(f"unpack_{kind}_time_at_10x", ms=ms, ms_10x=ms_10x, ratio=ms_10x / ms)
            report(f"unpack_{kind}_memory_at_10x", mib=mib, mib_10x=mib_10x, ratio=mib_10x / mib)


if __name__ == "__main__":
    main()
