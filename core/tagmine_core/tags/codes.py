"""Tags as integers, two bits to a base, which sort as the tags do."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tagmine_core.arrays import Ints

Letters = NDArray[np.uint8]
"""Upper-case ASCII."""

LONGEST_TAG = 31

_BASES = np.full(256, -1, dtype=np.int8)
_BASES[list(b"ACGT")] = range(4)


def letters_of(text: str) -> Letters:
    return np.frombuffer(text.encode(), dtype=np.uint8)


def pack(letters: Letters) -> Ints:
    """Return the code of each row, which is negative if it has a letter other than A, C, G, T."""
    codes = np.zeros(len(letters), dtype=np.int64)
    for column in letters.T:
        codes = (codes << 2) | _BASES[column]
    return codes


def unpack(codes: Ints, length: int) -> NDArray[np.bytes_]:
    shifts = 2 * np.arange(length)[::-1]
    letters: Letters = letters_of("ACGT")[(codes[:, None] >> shifts) & 3]
    return letters.view(f"S{length}").ravel()


def find(known: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """Look `codes` up in the ascending `known`. Return the hits' places in `codes` and `known`."""
    places = known.searchsorted(codes)
    found = np.flatnonzero(np.append(known, 4**LONGEST_TAG)[places] == codes)
    return found, places[found]


def substitutions(codes: Ints, length: int) -> Iterator[tuple[int, Ints]]:
    """Yield each of the 3 × `length` ways to change one base: its position, and the new codes."""
    for position in range(length):
        shift = 2 * (length - 1 - position)
        for change in (1, 2, 3):
            yield position, codes ^ (change << shift)
