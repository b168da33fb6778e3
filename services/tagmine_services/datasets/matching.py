"""Finding a dataset's features by the names that gene sets and marker lists give them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagmine_core.arrays import Ints
from tagmine_services.datasets.selection import Selection
from tagmine_services.errors import InputError, listed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Ensembl and RefSeq ids end in a version. In others, such as AT1G01010.1, that is an isoform.
_VERSIONED = r"^(ENS[A-Z]*\d{6,}|[NX][MRP]_\d+)\.\d+$"
# A column in which few values differ holds classes or chromosomes, and names no gene.
_LEAST_DISTINCT_SHARE = 0.2


@dataclass(frozen=True)
class Matches:
    """Pairs of a name's place in the list and a feature's place in the selection."""

    names: Ints
    features: Ints
    gene_of_feature: Ints
    """Equal for the features, such as tags, that stand for one gene."""
    how: str
    """A phrase such as "by the column 'symbol', ignoring letter case"."""


@dataclass(frozen=True)
class Membership:
    sets: pa.Array
    """Every set's name, in alphabetical order."""
    descriptions: pa.Array
    matrix: "csr_array[np.bool_]"
    """Selected features by sets."""
    gene_of_feature: Ints
    n_members: int
    """The number of distinct names in the sets."""
    n_matched: int
    note: str


def match_features(names: pa.Array, data: Selection) -> Matches:
    """Match `names` to the ids, or to the feature column that has most of them."""
    sheet = data.dataset.features
    columns = {
        name: sheet.column(name).combine_chunks()
        for name in ["feature", *sorted(sheet.column_names[1:])]
        if _names_genes(sheet.column(name))
    }
    unversioned = _unversioned(names)
    spellings = {
        "": (names, lambda column: column),
        ", ignoring version suffixes": (unversioned, _unversioned),
        ", ignoring letter case": (
            pc.utf8_upper(unversioned),
            lambda column: pc.utf8_upper(_unversioned(column)),
        ),
    }
    candidates = [
        (wanted, spell(column), ("by id" if name == "feature" else f"by the column {name!r}") + how)
        for name, column in columns.items()
        for how, (wanted, spell) in spellings.items()
    ]
    wanted, keys, how = max(candidates, key=lambda one: pc.is_in(one[0], one[1]).true_count)
    keys = keys.take(data.rows)
    pairs = pa.table({"key": wanted, "name": np.arange(len(wanted))}).join(
        pa.table({"key": keys, "feature": np.arange(len(keys))}), "key", join_type="inner"
    )
    pairs = pairs.sort_by([("name", "ascending"), ("feature", "ascending")])
    first = pc.index_in(keys, keys, skip_nulls=True)
    genes = pc.coalesce(first.cast(pa.int64()), pa.array(np.arange(len(keys))))
    return Matches(pairs["name"].to_numpy(), pairs["feature"].to_numpy(), genes.to_numpy(), how)


def match_gene_sets(gene_sets: pa.Table, data: Selection) -> Membership:
    """Say which selected features are in which sets. No match at all is an `InputError`."""
    from scipy.sparse import csr_array

    members = gene_sets["member"].combine_chunks().dictionary_encode()
    sets = gene_sets["set"].combine_chunks().dictionary_encode()
    names = members.dictionary
    found = match_features(names, data)
    if not len(found.names):
        msg = (
            f"No member of the gene sets (such as {listed(names[:3].to_pylist())}) is among the "
            f"selected features (such as {listed(data.ids('features')[:3].to_pylist())}); use "
            "sets with the same kind of id, or upload a features sheet with a column of theirs."
        )
        raise InputError(msg)

    def incidence(rows: Ints, columns: Ints, shape: tuple[int, int]) -> "csr_array[np.bool_]":
        return csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=shape)

    order = pc.sort_indices(sets.dictionary).to_numpy()
    set_of_row = sets.indices.to_numpy()
    row_of_set = np.empty(len(order), dtype=np.int64)
    row_of_set[set_of_row] = np.arange(len(set_of_row))
    has_name = incidence(found.features, found.names, (data.n_features, len(names)))
    in_set = incidence(
        members.indices.to_numpy(), np.argsort(order)[set_of_row], (len(names), len(order))
    )
    n_matched, n_features = len(np.unique(found.names)), len(np.unique(found.features))
    note = (
        f"{n_matched:,} of the gene sets' {len(names):,} members ({n_matched / len(names):.0%}) "
        f"were matched {found.how}, to {n_features:,} of the {data.n_features:,} features "
        f"({n_features / data.n_features:.0%})."
    )
    return Membership(
        sets.dictionary.take(order),
        gene_sets["description"].take(row_of_set[order]).combine_chunks(),
        has_name @ in_set,
        found.gene_of_feature,
        len(names),
        n_matched,
        note,
    )


def _unversioned(names: pa.Array) -> pa.Array:
    dotted = pc.match_substring(names, ".").true_count
    return pc.replace_substring_regex(names, _VERSIONED, r"\1") if dotted else names


def _names_genes(column: pa.ChunkedArray) -> bool:
    n_filled = len(column) - column.null_count
    return bool(pc.count_distinct(column).as_py() >= _LEAST_DISTINCT_SHARE * n_filled)
