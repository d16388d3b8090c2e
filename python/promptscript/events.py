"""What a run tells its host. Testing an event's `event` key narrows its type."""

from typing import Any, Literal, NotRequired, TypedDict

Status = Literal["completed", "reported", "failed", "cancelled", "waiting", "invalid", "running"]


class Output(TypedDict):
    """Something that a run gives. A file's value is its path from the project folder."""

    type: str
    value: Any


class Problem(TypedDict):
    """What went wrong, and where."""

    code: str
    message: str
    file: str | None
    line: int | None
    hint: str | None


class Diagnostic(Problem):
    """A mistake or a warning that checking found."""

    severity: Literal["error", "warning", "note"]
    column: int | None


class Checked(TypedDict):
    """What checking a workflow gives. `can` is all that a valid one may do."""

    file: str
    valid: bool
    diagnostics: list[Diagnostic]
    can: dict[str, Any] | None


class Wait(TypedDict):
    """A question for a person."""

    id: str
    question: str
    kind: Literal["approval", "question", "destination", "unknown", "operator"]
    run: str
    line: int
    choices: NotRequired[list[Any]]
    fixed: NotRequired[bool]
    expires: NotRequired[str]
    output: NotRequired[str]


class Usage(TypedDict):
    """What a run has spent."""

    calls: int
    failed_calls: int
    ai_calls: int
    tokens: int
    cost: NotRequired[float]


class StartEvent(TypedDict):
    """The checks have passed, and the run has an id."""

    event: Literal["start"]
    run: str


class FeedbackEvent(TypedDict):
    """The workflow says something."""

    event: Literal["feedback"]
    text: str
    attachment: NotRequired[Output]


class BusyEvent(TypedDict):
    """The busy indicator changes."""

    event: Literal["busy"]
    on: bool


class ProgressEvent(TypedDict):
    """Progress changes. An `update` has `percent` and `message`, and an `end` has `ok`."""

    event: Literal["progress"]
    state: Literal["start", "update", "end"]
    percent: NotRequired[float]
    message: NotRequired[str]
    ok: NotRequired[bool]


class OutputEvent(Output):
    """The run gives an output."""

    event: Literal["output"]


class DeltaEvent(TypedDict):
    """A piece of a model's reply."""

    event: Literal["delta"]
    effect: str
    text: str


class TaskEvent(TypedDict):
    """News of one call of an AI module."""

    event: Literal["task"]
    id: str
    run: str
    module: str
    line: int
    state: Literal["start", "heartbeat", "progress", "finish", "fail", "cancelled"]
    pid: int
    progress_file: str
    percent: float
    message: str


class WaitEvent(Wait):
    """A question is put."""

    event: Literal["wait"]


class PlanEvent(TypedDict):
    """The plan for a request, where it was not confirmed."""

    event: Literal["plan"]
    script: str
    chain: list[str]
    can: dict[str, Any]
    needs_consent: bool


class GuessEvent(TypedDict):
    """What an unclear request may mean."""

    event: Literal["guess"]
    script: str
    chain: list[str]


class OpenTaskManagerEvent(TypedDict):
    """The workflow asks for its tasks to be shown."""

    event: Literal["open_task_manager"]


class EndEvent(TypedDict):
    """How the run ended, or why it waits."""

    event: Literal["end"]
    run: str | None
    status: Status
    outputs: list[Output]
    partial: bool
    error: Problem | None
    waiting: list[Wait]
    usage: Usage
    files: list[str]
    unknown: list[dict[str, Any]]


Event = (
    StartEvent
    | FeedbackEvent
    | BusyEvent
    | ProgressEvent
    | OutputEvent
    | DeltaEvent
    | TaskEvent
    | WaitEvent
    | PlanEvent
    | GuessEvent
    | OpenTaskManagerEvent
    | EndEvent
)
