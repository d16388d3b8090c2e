"""A run as its host sees it: one stream of events, however many commands carry it on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ._command import Command
from ._modules import to_json, to_text
from .events import EndEvent, Event, Output, Problem, Status, Usage, Wait

_FILES = {"file", "image", "document", "audio", "video", "binary"}


@dataclass(frozen=True)
class Result:
    """How a run ended, or why it waits."""

    run: str | None
    status: Status
    outputs: list[Output]
    error: Problem | None
    waiting: list[Wait]
    usage: Usage
    unknown: list[dict[str, Any]]
    """The writes that may or may not have happened."""
    diagnostics: str
    """The warnings and errors, as a terminal shows them."""
    folder: Path

    @property
    def values(self) -> list[Any]:
        """The value of each output so far, with files as paths."""
        return [self.folder / each["value"] if each["type"] in _FILES else each["value"] for each in self.outputs]

    @property
    def value(self) -> Any:
        """The last output of a run that completed, which is what `return` gave."""
        if self.status != "completed":
            raise RunError(f"run {self.run} is {self.status}, so it has no value", self)
        if not self.outputs:
            raise RunError(f"run {self.run} gave no output", self)
        return self.values[-1]


class RunError(Exception):
    """A run did not complete. `result` is None if the binary stopped without saying how it ended."""

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result


class Run:
    """A run under way. Iterate over it for its events. As a context manager, it cancels a run that is left running."""

    def __init__(self, first: Command, start: Callable[[Sequence[str], Sequence[str]], Command], folder: Path) -> None:
        self.id: str | None = None
        self._command: Command | None = first
        self._start = start
        self._folder = folder
        self._asked: set[str] = set()
        self._answers: dict[str, tuple[list[str], list[str]]] = {}
        self._cancelling: Command | None = None
        self._end: EndEvent | None = None
        self._waiting: list[Wait] = []
        self._stderr = ""

    def __iter__(self) -> Iterator[Event]:
        """The events that have not been read yet, up to an `end`."""
        while command := self._command or self._carry_on():
            self._command, self._end = command, None
            for event in command.lines:
                if self._is_news(event):
                    yield event
            self._command, self._stderr = None, command.stderr
            if self._end is None:
                advice = f"; resume run {self.id} to carry it on" if self.id else ""
                raise RunError(f"promptscript stopped with status {command.process.returncode}{advice}\n{self._stderr}")
            self._command = self._carry_on()
            if self._command is None:
                yield self._end

    def _is_news(self, event: Event) -> bool:
        """Takes note of an event. A command that carries a run on repeats its start and its open questions."""
        if event["event"] == "start":
            is_new, self.id = self.id is None, event["run"]
            return is_new
        if event["event"] == "wait":
            is_new = event["id"] not in self._asked
            self._asked.add(event["id"])
            return is_new
        if event["event"] == "end":
            self._end = event
            # An answer that is refused leaves the questions open.
            self._waiting = self._waiting if event["status"] == "invalid" else event["waiting"]
        return event["event"] != "end"

    def _carry_on(self) -> Command | None:
        """The command that takes a waiting run further, if there is a reason to."""
        cancelling, self._cancelling = self._cancelling, None
        if cancelling and not self._waiting:
            list(cancelling.lines)
            return None
        answered = next((wait["id"] for wait in self._waiting if wait["id"] in self._answers), None)
        return cancelling or (self._start(*self._answers.pop(answered)) if answered else None)

    def result(self, *, check: bool = True) -> Result:
        """Waits until the run ends or has an unanswered question. With `check`, any bad end raises `RunError`."""
        for _ in self:
            pass
        end = self._end
        if end is None:
            raise RunError(f"promptscript stopped before the run ended\n{self._stderr}")
        result = Result(
            run=self.id,
            status=end["status"],
            outputs=end["outputs"],
            error=end["error"],
            waiting=self._waiting,
            usage=end["usage"],
            unknown=end["unknown"],
            diagnostics=self._stderr,
            folder=self._folder,
        )
        if check and result.status not in ("completed", "waiting", "running"):
            cause = result.error["message"] if result.error else f"the run was {result.status}"
            raise RunError(self._stderr if result.status == "invalid" and self._stderr else cause, result)
        return result

    def _answer(self, wait: Wait, words: list[str], *values: str, **options: str | None) -> None:
        if wait["run"] != self.id:
            raise ValueError(f"{wait['id']} is a question of run {wait['run']}, not of this one")
        stated = [f"--{name}={value}" for name, value in options.items() if value is not None]
        self._answers[wait["id"]] = ([*words, *stated], [wait["id"], *values])

    def approve(self, wait: Wait, *, edit: str | None = None, all: bool = False, by: str | None = None) -> None:
        """Says yes, perhaps to an edited text, or for `all` destinations of a call. Read on for it to take effect."""
        self._answer(wait, ["approve", "--all"] if all else ["approve"], edit=edit, by=by)

    def deny(self, wait: Wait, reason: str | None = None, *, by: str | None = None) -> None:
        """Says no, which gives the workflow a failed result."""
        self._answer(wait, ["deny"], reason=reason, by=by)

    def answer(self, wait: Wait, value: object, *, by: str | None = None) -> None:
        """Answers a question of `ask.mod`."""
        self._answer(wait, ["answer"], to_text(value), by=by)

    def done(self, wait: Wait, output: object = None, *, by: str | None = None) -> None:
        """Says that an interrupted write did happen, so that it is not sent again."""
        self._answer(wait, ["approve", "--done"], output=None if output is None else to_json(output), by=by)

    def cancel(self) -> None:
        """Asks the run to stop and to undo what it can. Read on, or call `result`, to wait for that."""
        if self.id is None and self._command:
            self._command.process.terminate()
        elif self.id and not self._cancelling and (self._command or self._waiting):
            self._cancelling = self._start(["cancel"], [self.id])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._command:
            self.cancel()
            # What it says now is of no interest, and must not hide an exception that is on its way.
            for command in filter(None, [self._command, self._cancelling]):
                for event in command.lines:
                    self._is_news(event)
            self._command = self._cancelling = None
