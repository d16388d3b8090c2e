"""Fills fuzz/corpus/ from the manual's examples and the example projects.

python3 fuzz/seed.py BINARY
"""

import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
REPOSITORY = FUZZ.parent
# The examples' names, and those that stand for them in the projects of the fuzz targets.
NAMES = {"sales": "diary", "translate": "look", "Desk.NewTicket": "Chat.NewMessage", "Desk.Reply": "Chat.SendMessage"}
OPERATIONS = [
    {"op": "add", "after": "n2", "text": "@send({a note}) #approve"},
    {"op": "add", "into": "n1", "node": {"kind": "prompt", "content": ["Go."]}},
    {"op": "replace", "id": "n2", "text": "# Title\n\nRead @budget #as(sum)."},
    {"op": "move", "id": "n2", "before": "n4"},
    {"op": "remove", "id": "n4"},
    {"op": "insert_mention", "id": "n2", "at": 3, "target": "budget", "label": "money"},
    {"op": "rename_label", "id": "n3", "label": "my notes"},
]


def texts(language: str, pattern: str) -> Iterator[str]:
    """The manual's fenced texts in a language, and the example files that match a pattern."""
    for page in (REPOSITORY / "docs").glob("*.md"):
        yield from re.findall(rf"(?ms)^```{language}[^\n]*\n(.*?)^```$", page.read_text())
    yield from (path.read_text() for path in (REPOSITORY / "examples").rglob(pattern))


def renamed(text: str) -> str:
    for theirs, ours in NAMES.items():
        text = text.replace(theirs, ours)
    return text


def trees(binary: str) -> Iterator[str]:
    for path in (REPOSITORY / "examples").rglob("*.idyllic"):
        tree = subprocess.run([binary, "doc", "tree", path], capture_output=True, check=True).stdout
        yield json.dumps(json.loads(tree), separators=(",", ":"))


def main() -> None:
    scripts = list(texts("pscript", "*.pscript"))
    documents = list(texts("idyllic", "*.idyllic"))
    manual = (REPOSITORY / "docs/idyllic-reference.md").read_text()
    documents += [cell.replace("⏎", "\n") for cell in re.findall(r"(?m)^\| `[a-z-]+` \| `(.*)` \|$", manual)]
    schedules = re.findall(r'(?:@time\(|schedule ")([^)"]+)', "\n".join(scripts + documents))
    answer = '{"case": "a"}'
    corpora = {
        "script": scripts,
        "document": [renamed(text) for text in documents],
        "tree": [*trees(sys.argv[1]), *(json.dumps([operation]) for operation in OPERATIONS)],
        "schedule": [*schedules, "every 15 minutes", "the 1st and last day of every month at noon", "30s", "64MiB"],
        "reply": [answer, f"<think>{{a}}</think> It is {answer}.", *(f"```pscript\n{it}```" for it in scripts[:9])],
        "table": [*texts("csv", "*.csv"), 'Sales\n\nname;sum\n"Li; Bo";1.234,50\n=A1;(2,5)\n'],
        "project": list(texts("toml", "promptscript.toml")),
    }
    for target, seeds in corpora.items():
        folder = FUZZ / "corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            (folder / hashlib.sha1(seed.encode()).hexdigest()).write_text(seed)
        print(f"{target}: {len(seeds)} seeds")


if __name__ == "__main__":
    main()
