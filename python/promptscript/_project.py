"""A project folder, and the commands that start its runs."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack, overload

from ._command import Command, find_binary
from ._modules import TOKEN_ENV, Function, Server, to_json, to_text
from ._run import Result, Run, RunError
from .events import Checked

_F = TypeVar("_F", bound=Callable[..., Any])
_Path = str | os.PathLike[str]


class _Given(TypedDict, total=False):
    """What any run can be given. The paths of `files` are from the current folder."""

    files: Iterable[_Path]
    conversation: object
    session: str
    request_id: str


class _Inputs(_Given, total=False):
    """What a workflow can be given. `prompt` is trusted as the operator's own, so a stranger's words go in `input`."""

    prompt: str
    input: object
    params: Mapping[str, object]
    event: Mapping[str, object]


class Project:
    """A folder of workflows. `env` adds to the environment of its runs."""

    def __init__(
        self, folder: _Path = ".", *, binary: _Path | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        self.folder = Path(folder).resolve()
        self._binary = os.fspath(binary or find_binary())
        self._env = dict(env or {})
        self._server: Server | None = None

    @overload
    def module(self, function: _F) -> _F: ...

    @overload
    def module(
        self, *, name: str = ..., effect: Literal["read", "idempotent", "write"] = ..., **keys: Any
    ) -> Callable[[_F], _F]: ...

    def module(self, function: Any = None, **keys: Any) -> Any:
        """Makes a function a module, or with a name like `crm.add_note` a function of one.

        It is a `write` unless `effect` says otherwise. The keywords are the keys of a module's table.
        """

        name = keys.pop("name", None)

        def add(function: _F) -> _F:
            declared = Function(function, keys)
            self._server = self._server or Server()
            self._server.functions[name or function.__name__] = declared
            return function

        return add(function) if function else add

    def start(self, workflow: _Path, **inputs: Unpack[_Inputs]) -> Run:
        """Starts the workflow at a path from the project folder."""
        return self._run(["run"], os.fspath(self.folder / workflow), inputs, _Inputs)

    def run(self, workflow: _Path, **inputs: Unpack[_Inputs]) -> Result:
        """Runs a workflow until it completes or waits for a person. Any other end raises `RunError`."""
        with self.start(workflow, **inputs) as run:
            return run.result()

    def ask(self, request: str, *, yes: bool = False, **given: Unpack[_Given]) -> Run:
        """Plans a request and starts the plan. One that acts outside its run needs `yes`."""
        return self._run(["ask", "--yes"] if yes else ["ask"], request, given, _Given)

    def resume(self, run: str) -> Run:
        """Carries on a run that waits or was interrupted, perhaps in another process and days ago."""
        return self._run(["resume"], run, {}, _Given)

    def rerun(self, run: str) -> Run:
        """Runs a run's workflow again as it is now, repeating nothing that succeeded."""
        return self._run(["rerun"], run, {}, _Given)

    def check(self, workflow: _Path) -> Checked:
        """Finds a workflow's mistakes and what it can do, and runs nothing."""
        command = self._command(["check"], [os.fspath(self.folder / workflow)])
        found: list[Checked] = list(command.lines)
        if not found:
            raise RunError(command.stderr)
        return found[0]

    def _run(self, words: list[str], operand: str, given: Mapping[str, Any], allowed: Any) -> Run:
        documents = {}
        for name, value in given.items():
            if name not in allowed.__annotations__:
                raise TypeError(f"a run takes no {name!r}: it takes {', '.join(allowed.__annotations__)}")
            if value is None and name != "input":
                continue
            if name == "files":
                words += [f"--file={path}" for path in ([value] if isinstance(value, str | os.PathLike) else value)]
            elif name == "params":
                words += [f"--param={key}={to_text(each)}" for key, each in value.items() if each is not None]
            elif name in ("input", "event", "conversation"):
                documents[f"{name}.json"] = to_json(value)
            else:
                words.append(f"--{name.replace('_', '-')}={value}")
        return Run(self._command(words, [operand], documents), self._command, self.folder)

    def _command(
        self, words: Sequence[str], operands: Sequence[str], documents: Mapping[str, str] | None = None
    ) -> Command:
        documents, env = dict(documents or {}), os.environ | self._env
        if self._server:
            documents["modules.toml"], env[TOKEN_ENV] = self._server.tables(), self._server.token
        return Command([self._binary, *words, f"--project={self.folder}"], operands, documents, env)

    def close(self) -> None:
        """Stops serving the functions, and forgets them."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
