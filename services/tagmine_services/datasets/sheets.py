"""Looking things up in a dataset's sheets by the names that users type."""

from collections.abc import Sequence

import pyarrow as pa

from tagmine_services.errors import InputError, listed


def match_name(name: str, names: Sequence[str]) -> str | None:
    """Return `name` as `names` spells it, if letter case is the only difference."""
    if name in names:
        return name
    alike = [other for other in names if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def sheet_column(sheet: pa.Table, name: str) -> pa.ChunkedArray:
    """Return a column of a sample or feature sheet, or say which columns there are."""
    found = match_name(name, sheet.column_names)
    if found is None:
        axis, *columns = sheet.column_names
        msg = (
            f"There is no {axis} column {name!r} (the dataset has {listed(columns)}); "
            f"name one that exists, or upload a {axis}s sheet that has it."
        )
        raise InputError(msg, column=name)
    return sheet.column(found)


def known_samples(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return `wanted` as `names` spells them, or say which of them are not samples."""
    found = {name: match_name(name, names) for name in wanted}
    if unknown := [name for name, match in found.items() if match is None]:
        msg = f"There is no sample {listed(unknown)}; choose among {listed(names)}."
        raise InputError(msg, column=unknown[0])
    return list(dict.fromkeys(match for match in found.values() if match is not None))
