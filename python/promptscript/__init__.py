"""Run promptscript workflows from Python, and let them call your functions.

This package only starts the `promptscript` binary and reads what it prints. Checking, the journal, limits and
approvals are the binary's.
"""

from . import events
from ._modules import Call, Failure
from ._project import Project
from ._run import Result, Run, RunError
from .events import Event, Wait

__all__ = ["Call", "Event", "Failure", "Project", "Result", "Run", "RunError", "Wait", "events"]
