"""Turning pydantic's validation errors into sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

from tagmine_services.errors import InputError

MOST_FAULTS = 20
FAULTS_IN_DETAIL = 3

Fault = Mapping[str, Any]


def refusal(faults: Sequence[Fault], document: Any) -> InputError:
    """Word what is wrong with `document`, field by field."""
    by_field: dict[tuple[str, ...], list[Fault]] = {}
    for fault in faults:
        by_field.setdefault(_path(fault, document), []).append(fault)
    errors = [
        {"detail": _sentence(path, alike), "pointer": "#/" + "/".join(path)}
        for path, alike in list(by_field.items())[:MOST_FAULTS]
    ]
    detail = "; ".join(error["detail"].rstrip(".") for error in errors[:FAULTS_IN_DETAIL])
    return InputError(detail + ".", errors=errors)


def _path(fault: Fault, document: Any) -> tuple[str, ...]:
    """Return where a fault is, without the names of the union members that were tried."""
    path, steps = [], fault["loc"]
    for step in steps[:-1] if fault["type"] == "missing" else steps:
        is_key = isinstance(document, Mapping) and step in document
        if is_key or (isinstance(document, list) and isinstance(step, int)):
            path.append(str(step))
            document = document[step]
    return (*path, *map(str, steps[-1:])) if fault["type"] == "missing" else tuple(path)


def _sentence(path: Sequence[str], faults: Sequence[Fault]) -> str:
    field = f"`{'.'.join(path)}`" if path else "The request"
    match faults[0]["type"]:
        case "missing":
            return f"{field} is required."
        case "extra_forbidden":
            return f"{field} is not a known parameter, so correct its spelling or remove it."
        case "list_type" if len(faults) == 1:
            return f'{field} has to be a list, written as in JSON: ["a", "b"].'
        case "union_tag_not_found":
            return f"{field} needs `analysis`; GET /v1/analyses lists them."
        case "union_tag_invalid":
            tag, known = faults[0]["ctx"]["tag"], faults[0]["ctx"]["expected_tags"]
            return f"There is no analysis {tag[:80]!r}; choose among {known}."
    wants = dict.fromkeys(fault["msg"].removeprefix("Value error, ") for fault in faults)
    advice = " or ".join(wants).replace(" or Input should ", " or ").replace("Input ", "it ")
    found = faults[0].get("input")
    shown = f" is {repr(found)[:80]}" if isinstance(found, str | int | float) and path else ""
    return f"{field}{shown}: {advice.rstrip('.')}."
