"""What the client raises. The text of each is one sentence: the server's, where it gave one."""

from collections.abc import Mapping
from typing import Any


class TagmineError(Exception):
    """The base of the client's exceptions."""


class ServiceError(TagmineError):
    """The service refused a request. `problem` may also say at which `line` or `column`."""

    def __init__(self, problem: Mapping[str, Any]) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status: int = problem["status"]

    def __str__(self) -> str:
        return str(self.problem["detail"])


class UnreachableError(TagmineError):
    """The service did not answer."""


class JobError(TagmineError):
    """A job that was waited for failed, or was cancelled."""


class StudyError(TagmineError):
    """A study file cannot be understood."""
