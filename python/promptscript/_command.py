"""One command of the binary, and the JSON Lines that it prints."""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any


def find_binary() -> str:
    """The binary that `PROMPTSCRIPT_BIN` names, else the one installed with this package, else one on the path."""
    installed = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))]
    folders = os.pathsep.join([*installed, *os.get_exec_path()])
    found = os.environ.get("PROMPTSCRIPT_BIN") or shutil.which("promptscript", path=folders)
    if not found:
        raise FileNotFoundError("the promptscript binary is not installed: install this package with pip")
    return found


class Command:
    """A running command. Each of `documents` is written to a file, whose path is given as that option."""

    def __init__(
        self, words: Sequence[str], operands: Sequence[str], documents: Mapping[str, str], env: Mapping[str, str]
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="promptscript-")
        options = []
        for name, text in documents.items():
            path = Path(self._folder.name, name)
            path.write_text(text, encoding="utf-8")
            options.append(f"--{path.stem}={path}")
        # A file never fills up as a pipe does, so only one stream has to be read.
        self._log = Path(self._folder.name, "stderr")
        self.stderr = ""
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*words, *options, "--json", "--", *operands],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=env,
            )
        self.lines = self._read()

    def _read(self) -> Iterator[Any]:
        with self._folder, self.process:
            for line in self.process.stdout or ():
                # A process that is killed may leave half a line.
                if line.endswith(b"\n"):
                    yield json.loads(line)
            self.process.wait()
            self.stderr = self._log.read_text(encoding="utf-8", errors="replace").strip()
