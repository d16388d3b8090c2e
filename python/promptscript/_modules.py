"""Functions as modules: their signatures as tables of the project file, and a loopback URL that calls them."""

import asyncio
import dataclasses
import datetime
import hmac
import inspect
import json
import logging
import os
import secrets
import shutil
import socketserver
import threading
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Literal

TOKEN_ENV = "PROMPTSCRIPT_HOST_TOKEN"
_TYPES: dict[object, str] = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "list",
    dict: "json",
    Path: "file",
    Any: "any",
    object: "any",
    type(None): "any",
}


@dataclasses.dataclass(frozen=True)
class Call:
    """What a function gets in a parameter of this type."""

    key: str
    """The same for every attempt of one call, also after a crash."""
    output_dir: Path
    """A folder for the files that it makes."""


class Failure(Exception):
    """Raise this for a failed result. From a `write`, it promises that nothing was done."""

    def __init__(self, message: str, *, kind: str | None = None, retryable: bool = False) -> None:
        super().__init__(message)
        self.metadata = {"retryable": retryable} | ({"error_kind": kind} if kind else {})


def to_json(value: object) -> str:
    """JSON, with dataclasses as objects, and paths and dates as text."""

    def plain(other: object) -> object:
        if dataclasses.is_dataclass(other) and not isinstance(other, type):
            return dataclasses.asdict(other)
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        if isinstance(other, datetime.date):
            return other.isoformat()
        raise TypeError(f"{type(other).__name__} cannot be given to a workflow, as it is not JSON")

    # TOML reads this too, but for a bare DEL.
    return json.dumps(value, default=plain, ensure_ascii=False, allow_nan=False).replace("\x7f", "\\u007f")


def to_text(value: object) -> str:
    """A value as a word of a command: a text or a path as it is, and the rest as JSON."""
    return str(value) if isinstance(value, str | os.PathLike | datetime.date) else to_json(value)


def _describe(hint: Any) -> dict[str, Any]:
    """The `type`, and any `choices`, that an annotation stands for."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        options = [_describe(option) for option in arguments if option is not type(None)]
        return options[0] if len(options) == 1 else {"type": "any"}
    if origin is Literal:
        return _describe(type(arguments[0])) | {"choices": list(arguments)}
    name = "json" if typing.is_typeddict(hint) else _TYPES.get(origin or hint)
    if name is None:
        raise TypeError(f"a workflow cannot give a {hint}: use str, int, float, bool, list, dict, Path or Literal")
    return {"type": name}


def _with_paths(hint: Any, value: Any) -> Any:
    """A value with a `Path` wherever its annotation has one."""
    if typing.get_origin(hint) is list and isinstance(value, list):
        return [_with_paths(typing.get_args(hint)[0], item) for item in value]
    return Path(value) if hint in (Path, Path | None) and isinstance(value, str) else value


class Function:
    """A function, with the table that declares it. Its first positional parameter is the input."""

    def __init__(self, function: Callable[..., Any], keys: Mapping[str, Any]) -> None:
        self._function = function
        self._hints = typing.get_type_hints(function)
        parameters = inspect.signature(function).parameters.values()
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD, each.POSITIONAL_ONLY) for each in parameters):
            raise TypeError(f"{function.__name__} cannot be a module: each of its parameters needs a keyword")
        self._calls = [each.name for each in parameters if self._hints.get(each.name) is Call]
        named = [each for each in parameters if each.name not in self._calls]
        self._input = named.pop(0).name if named and named[0].kind is not named[0].KEYWORD_ONLY else None
        params = {each.name: self._declare(each) for each in named}
        for name, more in keys.get("params", {}).items():
            if name not in params:
                raise TypeError(f"{function.__name__} has no parameter {name!r} besides its input")
            params[name] |= more
        gives = self._hints.get("return", Any)
        self.table = {
            "description": inspect.getdoc(function) or "",
            "input": _describe(self._hints.get(self._input, Any))["type"] if self._input else [],
            "output": _output(gives),
            **keys,
            "params": params,
        }

    def _declare(self, parameter: inspect.Parameter) -> dict[str, Any]:
        table = _describe(self._hints.get(parameter.name, Any)) | {"required": parameter.default is parameter.empty}
        return table | ({"default": parameter.default} if isinstance(parameter.default, str | int | float) else {})

    def call(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """The result object for a request."""
        call = Call(request["key"], Path(request["output_dir"]))
        given = request["params"] | ({self._input: request["input"]} if self._input else {})
        arguments = {name: _with_paths(self._hints.get(name), value) for name, value in given.items()}
        try:
            output = self._function(**arguments, **dict.fromkeys(self._calls, call))
            output = asyncio.run(output) if inspect.iscoroutine(output) else output
        except Failure as failure:
            return {"success": False, "error": str(failure), "metadata": failure.metadata}
        if not isinstance(output, Path):
            return {"success": True, "output": output}
        if not output.resolve().is_relative_to(call.output_dir):
            output = Path(shutil.copy(output, call.output_dir))
        return {"success": True, "type": "file", "output": output.resolve()}


def _output(hint: Any) -> str:
    """The type that a function gives. What may be None is of no one type."""
    if type(None) in typing.get_args(hint) and typing.get_origin(hint) in (typing.Union, types.UnionType):
        return "any"
    return "json" if dataclasses.is_dataclass(hint) else str(_describe(hint)["type"])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def do_POST(self) -> None:
        given = self.headers.get("authorization", "").encode()
        function = self.server.functions.get(self.path[1:])
        if function is None or not hmac.compare_digest(given, f"Bearer {self.server.token}".encode()):
            return self.send_error(401)
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        try:
            status, body = 200, to_json(function.call(request)).encode()
        except Exception as error:
            # The runtime knows what a crash means for each effect: a write may have happened.
            logging.getLogger("promptscript").exception("the module %s raised an exception", self.path[1:])
            status, body = 500, f"{type(error).__name__}: {error}".encode(errors="replace")
        try:
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            # The call was cancelled or timed out.
            self.close_connection = True

    def log_message(self, *_: Any, **__: Any) -> None:
        """Calls are in the run's trace."""


class Server(socketserver.ThreadingTCPServer):
    """Calls functions, each on a thread, for whoever has the token."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.token = secrets.token_urlsafe()
        self.functions: dict[str, Function] = {}
        threading.Thread(target=self.serve_forever, args=[0.1], name="promptscript", daemon=True).start()

    def tables(self) -> str:
        """The functions, in the project file's form."""

        def lines(keys: list[str], value: object) -> Iterator[str]:
            if isinstance(value, Mapping):
                for key, inner in value.items():
                    yield from lines([*keys, key], inner)
            else:
                yield f"{'.'.join(map(to_json, keys))} = {to_json(value)}\n"

        text = ""
        for name, function in self.functions.items():
            route = {"url": f"http://127.0.0.1:{self.server_address[1]}/{name}", "key_env": TOKEN_ENV}
            text += "".join(lines(["modules", *name.replace(".", ".functions.", 1).split(".")], function.table | route))
        return text
