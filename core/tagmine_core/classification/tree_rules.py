"""A decision tree read as rules."""

from collections.abc import Iterator
from dataclasses import dataclass

from tagmine_core.arrays import Floats
from tagmine_core.classification.c45 import LEAF, Tree


@dataclass(frozen=True)
class Condition:
    attribute: int
    is_above: bool
    threshold: float


@dataclass(frozen=True)
class Branch:
    path: tuple[Condition, ...]
    """The conditions from the root down."""
    counts: Floats
    is_leaf: bool

    @property
    def conditions(self) -> list[Condition]:
        """The path without the conditions that a later, tighter one implies."""
        return list({(step.attribute, step.is_above): step for step in self.path}.values())


def branches(tree: Tree) -> Iterator[Branch]:
    """Yield every node, each before its children and left before right."""
    pending: list[tuple[int, tuple[Condition, ...]]] = [(0, ())]
    while pending:
        node, path = pending.pop()
        left = tree.left[node]
        yield Branch(path, tree.counts[node], left == LEAF)
        if left != LEAF:
            attribute, threshold = int(tree.attributes[node]), float(tree.thresholds[node])
            for is_above in (True, False):
                step = Condition(attribute, is_above, threshold)
                pending.append((left + is_above, (*path, step)))
