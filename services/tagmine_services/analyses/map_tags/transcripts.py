"""A stored transcriptome, cut by the anchoring enzyme."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagmine_core.arrays import Ints
from tagmine_core.progress import Progress, tracked
from tagmine_core.tags.codes import letters_of, unpack
from tagmine_core.tags.mapping import Sites, find_sites

BATCH_TRANSCRIPTS = 2000
STATUSES = ["tagged", "padded", "unknown_base", "truncated", "undetectable"]
TAGGED, PADDED, UNKNOWN_BASE, TRUNCATED, UNDETECTABLE = range(5)


@dataclass(frozen=True)
class Transcripts:
    ids: pa.Array
    genes: pa.Array
    """Distinct, in alphabetical order."""
    symbols: pa.Array
    """One for each of `genes`, or null."""
    gene_of_transcript: Ints
    sites: Sites
    tag_length: int

    @classmethod
    def of(
        cls, table: pa.Table, anchor: str, length: int, progress: Progress, *, polyadenylated: bool
    ) -> "Transcripts":
        parts = []
        for start in tracked(range(0, table.num_rows, BATCH_TRANSCRIPTS), progress):
            sequences = table["sequence"][start : start + BATCH_TRANSCRIPTS]
            bases = letters_of("".join(sequences.to_pylist()))
            ends = np.cumsum(pc.binary_length(sequences).to_numpy(), dtype=np.int64)
            sites = find_sites(
                bases, ends, letters_of(anchor), length, polyadenylated=polyadenylated
            )
            parts.append(replace(sites, transcript=sites.transcript + start))

        ids, of_transcript = (table[name].combine_chunks() for name in ("id", "gene"))
        genes = pc.unique(of_transcript).sort()
        symbols = table["symbol"].combine_chunks().take(pc.index_in(genes, of_transcript))
        numbers = np.asarray(pc.index_in(of_transcript, genes), dtype=np.int64)
        return cls(ids, genes, symbols, numbers, Sites.joined(parts), length)

    def table(self) -> pa.Table:
        """List each transcript's virtual tag, the one after its 3'-most site."""
        sites, last = self.sites, self.sites.rank == 1
        codes, status = np.full(len(self.ids), -1), np.full(len(self.ids), UNDETECTABLE)
        codes[sites.transcript[last]] = sites.code[last]
        status[sites.transcript[last]] = np.where(
            sites.runs_off[last],
            np.where(sites.code[last] < 0, TRUNCATED, PADDED),
            np.where(sites.code[last] < 0, UNKNOWN_BASE, TAGGED),
        )
        return pa.table(
            {
                "transcript": self.ids,
                "gene": self.genes.take(self.gene_of_transcript),
                "tag": pa.array(unpack(codes, self.tag_length), pa.string(), mask=codes < 0),
                "status": pa.array(STATUSES).take(status),
                "n_sites": np.bincount(sites.transcript, minlength=len(self.ids)),
            }
        )
