"""A file's faults, gathered so that one answer lists them all."""

from typing import Any

from tagmine_services.errors import InputError

MOST_FAULTS = 20
_IN_DETAIL = 3
_LONGEST_QUOTE = 80


class Faults:
    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self._found: list[dict[str, Any]] = []

    def add(self, line: int, problem: str, column: str | None = None) -> None:
        """Record a `problem`: a clause that gives the cause, then the remedy."""
        place = f"line {line}" + (f", column {quoted(column)}" if column else "")
        self._found.append({"detail": f"{place}: {problem}", "line": int(line), "column": column})

    def __len__(self) -> int:
        return len(self._found)

    def raise_any(self) -> None:
        if self._found:
            raise self.error()

    def error(self) -> InputError:
        errors = sorted(self._found, key=lambda fault: fault["line"])[:MOST_FAULTS]
        detail = "; also ".join(fault["detail"] for fault in errors[:_IN_DETAIL])
        if len(errors) > _IN_DETAIL:
            detail += f"; `errors` lists {len(errors) - _IN_DETAIL} more"
        first = errors[0]
        return InputError(
            f"{self.file_name!r}, {detail}.",
            line=first["line"],
            column=first["column"],
            errors=errors,
        )


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= _LONGEST_QUOTE else cell[:_LONGEST_QUOTE] + "…")
