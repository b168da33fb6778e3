"""The tables of `classify`. Evidence is rows by classes, and rows are those of the problem."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from tagmine_core.arrays import Floats, Ints, Mask
from tagmine_core.classification.calibration import calibrated
from tagmine_core.classification.metrics import auc, class_rates, log_odds, roc_curve
from tagmine_core.classification.tree_rules import Branch, Condition
from tagmine_services.analyses.classification.problem import Problem


def predictions(problem: Problem, evidence: Floats, folds: Ints) -> pa.Table:
    columns = {
        "predicted": _names(problem, evidence.argmax(axis=1)),
        "fold": folds + 1,
        **_probabilities(problem, evidence),
        "score": log_odds(evidence)[:, problem.positive],
    }
    table = _of_rows(problem, problem.has_label, columns)
    labels = problem.data.table(problem.axis, {"label": problem.cells})["label"]
    return table.add_column(1, "label", labels.drop_null())


def candidates(problem: Problem, evidence: Floats, held_out: Floats) -> pa.Table:
    """List the unlabelled rows, likeliest positives first, calibrated on the `held_out` rows."""
    odds, known, predicted = log_odds(evidence), log_odds(held_out), evidence.argmax(axis=1)
    chances = np.column_stack(
        [calibrated(odds[:, c], known[:, c], problem.labels == c) for c in range(known.shape[1])]
    )
    columns = {
        "predicted": _names(problem, predicted),
        "score": odds[:, problem.positive],
        "confidence": chances[:, problem.positive],
        **_probabilities(problem, evidence),
        "predicted_confidence": chances[np.arange(len(chances)), predicted],
    }
    table = _of_rows(problem, ~problem.has_label, columns)
    return table.sort_by([("score", "descending"), ("id", "ascending")])


def classes(problem: Problem, evidence: Floats, counts: Floats) -> pa.Table:
    """Average over the repeats, which are the first axis of `evidence` and `counts`."""
    rates = {str(name): mean_where_defined(rate) for name, rate in class_rates(counts).items()}
    is_member = problem.labels == np.arange(len(problem.classes))[:, None]
    areas = auc(log_odds(evidence).swapaxes(1, 2), is_member).mean(axis=0)
    return pa.table({"class": problem.classes, **rates, "auc": areas, "size": problem.sizes})


def mean_where_defined(by_repeat: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(by_repeat, axis=0) / np.isfinite(by_repeat).sum(axis=0))


def confusion(problem: Problem, counts: Floats) -> pa.Table:
    actual, predicted = (_names(problem, index.ravel()) for index in np.indices(counts.shape))
    return pa.table({"label": actual, "predicted": predicted, "count": counts.astype(int).ravel()})


def roc(problem: Problem, evidence: Floats) -> pa.Table:
    """Trace the positive class, or with more than two classes each against the rest."""
    odds, curves = log_odds(evidence), []
    for c in [problem.positive] if odds.shape[1] == 2 else range(odds.shape[1]):
        thresholds, false, true = roc_curve(odds[:, c], problem.labels == c)
        columns = {"fpr": false, "tpr": true, "threshold": thresholds}
        curves.append(pa.table(columns | {"class": [problem.classes[c]] * len(true)}))
    return pa.concat_tables(curves)


def rules(problem: Problem, tree: Sequence[Branch], attributes: Sequence[str]) -> pa.Table:
    """List the leaves of a tree, largest first."""
    leaves = sorted((node for node in tree if node.is_leaf), key=lambda node: -node.counts.sum())
    counts = np.array([leaf.counts for leaf in leaves], dtype=np.int64)
    return pa.table(
        {
            "rule": [
                " & ".join(worded(condition, attributes) for condition in leaf.conditions) or "all"
                for leaf in leaves
            ],
            "predicted": _names(problem, counts.argmax(axis=1)),
            "covered": counts.sum(axis=1),
            "correct": counts.max(axis=1),
        }
    )


def worded(condition: Condition, attributes: Sequence[str]) -> str:
    sign = ">" if condition.is_above else "<="
    digits = ".6g" if abs(condition.threshold) < 1e6 else ".0f"
    return f"{attributes[condition.attribute]} {sign} {condition.threshold:{digits}}"


def _names(problem: Problem, labels: Ints) -> pa.Array:
    return pa.array(problem.classes).take(labels)


def _probabilities(problem: Problem, evidence: Floats) -> dict[str, Floats]:
    shares = softmax(evidence, axis=1).T
    return {f"p_{name}": share for name, share in zip(problem.classes, shares, strict=True)}


def _of_rows(problem: Problem, listed: Mask, columns: Mapping[str, Any]) -> pa.Table:
    """Make a table of the `listed` rows in the user's order, from columns of the usable ones."""
    data, axis = problem.data, problem.axis
    table = data.table(axis, columns, kept=listed & problem.usable, reason=problem.reason)
    table = table.rename_columns(["id", *table.column_names[1:]])
    return table.filter(data.table(axis, {"listed": listed})["listed"])
