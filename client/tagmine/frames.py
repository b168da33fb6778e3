"""Data frames as the files that the service reads."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_ID_HEADER = re.compile(r"(.*[ _.])?(id|gene|geneid|feature|sample)", re.IGNORECASE)


def as_csv(table: "pd.DataFrame | pd.Series") -> bytes:
    """Return a table with one header row, and with its ids in the first column."""
    import pandas as pd

    if not isinstance(table, pd.DataFrame | pd.Series):
        raise TypeError(f"This {type(table).__name__} cannot be uploaded; give a path or a frame.")
    frame = pd.DataFrame(table)
    if frame.columns.nlevels > 1:
        names = ["_".join(str(part) for part in parts if part != "") for parts in frame.columns]
        frame = frame.set_axis(names, axis="columns")
    if frame.index.nlevels > 1:  # the other levels describe the first, as symbols do ids
        first = str(frame.index.names[0] or "id")
        frame = frame.reset_index(list(range(1, frame.index.nlevels))).rename_axis(first)
    header = str(frame.index.name or "id")
    return frame.to_csv(index=_has_ids_in_index(frame), index_label=header).encode()


def _has_ids_in_index(frame: "pd.DataFrame") -> bool:
    """Mere row numbers serve as ids only where the first column cannot."""
    if frame.index.name is not None or frame.index.dtype.kind != "i" or frame.empty:
        return True
    is_text = frame.dtypes.iloc[0].kind in "OU"
    return not is_text and not _ID_HEADER.fullmatch(str(frame.columns[0]))
