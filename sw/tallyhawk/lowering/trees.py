"""Rounding a sum of trees: exact integer thresholds, and leaves at any scale."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from tallyhawk.classifiers.trees import Node, Split, TreeEnsemble, reach
from tallyhawk.lowering.real import Branch, Floats, RealTrees, branches
from tallyhawk.lowering.rounding import JointRounding
from tallyhawk.lowering.rows import Rows
from tallyhawk.lowering.source import Source

_MOST_JOINT_LEAVES = 1024
_DOUBTFUL_ROWS = 4000
_RIDGE = 3e-4


def _last_below(real: RealTrees, source: Source, bits: int, dtype: np.dtype) -> dict[tuple[int, float], int]:
    """For each input and threshold, the highest feature that goes below, or -1.

    Bisection through the pipeline's own arithmetic gets every tie and every rounding right.
    """
    found = defaultdict(set)
    for tree in real.trees:
        for branch in branches(tree):
            found[branch.feature].add(branch.threshold)
    thresholds = np.zeros((max(map(len, found.values()), default=1), len(source.columns)))
    for column, own in found.items():
        thresholds[: len(own), column] = list(own)

    going_below, rows = (
        np.zeros(thresholds.shape, np.int64),
        np.zeros((len(thresholds), source.features), dtype),
    )
    for step in [2**bit for bit in reversed(range(bits))] + [1]:
        rows[:, source.columns] = going_below + step - 1
        going_below += step * (real.compared(source.transform(rows)) <= thresholds)
    return {
        (column, threshold): count - 1
        for column, own in found.items()
        for threshold, count in zip(own, going_below[:, column].tolist(), strict=False)
    }


def _relabel(tree: Node, values: Sequence[int]) -> Node:
    """Put values in the place of numbered leaves, and drop the splits that then decide nothing."""
    if isinstance(tree, int):
        return values[tree]
    below, above = _relabel(tree.below, values), _relabel(tree.above, values)
    return below if below == above else Split(tree.feature, tree.threshold, below, above)


class TreeRounder:
    """Makes the integer trees for any scale of their margin. Its own trees' leaves index `values`."""

    def __init__(self, real: RealTrees, source: Source, feature_bits: int, dtype: np.dtype) -> None:
        last_below, columns = _last_below(real, source, feature_bits, dtype), source.columns.tolist()
        values: list[float] = []

        def number(node: Branch | float) -> Node:
            if not isinstance(node, Branch):
                values.append(node)
                return len(values) - 1
            threshold = last_below[node.feature, node.threshold]
            if not 0 <= threshold < 2**feature_bits - 1:
                return number(node.above if threshold < 0 else node.below)
            return Split(columns[node.feature], threshold, number(node.below), number(node.above))

        self.trees = [number(tree) for tree in real.trees]
        self.values, self.bias = np.array(values), real.bias
        self.unit = float(np.abs(self.values).max(initial=abs(self.bias) / 16) or 1)

    def decisions(self, rows: Rows) -> Floats:
        columns = np.ascontiguousarray(rows.T)
        return sum((self.values[reach(tree, columns)] for tree in self.trees), np.full(len(rows), self.bias))

    def at(self, scale: float) -> TreeEnsemble:
        """Each leaf is rounded on its own."""
        if len(self.trees) == 1:  # rounding up keeps each leaf on its side of 0
            return self._with(np.ceil((self.values + self.bias) * scale), 0)
        return self._with((self.values * scale).round(), np.ceil(self.bias * scale))

    def near_boundary(self, rows: Rows) -> Callable[[float], TreeEnsemble]:
        """Like `at`, but the errors cancel for those of the rows whose verdict is in doubt."""
        if len(self.trees) == 1:
            return lambda scale: self._with(self.values + self.bias > 0, 0)
        if len(self.values) > _MOST_JOINT_LEAVES:
            return self.at
        doubtful = np.ascontiguousarray(rows[np.argsort(np.abs(self.decisions(rows)))[:_DOUBTFUL_ROWS]].T)
        reached = np.zeros((doubtful.shape[1], len(self.values) + 1))
        reached[:, -1] = 1
        for tree in self.trees:
            reached[np.arange(len(reached)), reach(tree, doubtful)] = 1
        # The busiest leaves go first, so that many are left to make up for them, and the bias goes last.
        order = np.append(np.argsort(-reached[:, :-1].sum(axis=0), kind="stable"), len(self.values))
        moments = (reached.T @ reached / len(reached))[np.ix_(order, order)]
        rounding = JointRounding(moments + _RIDGE * np.eye(len(order)))

        def at(scale: float) -> TreeEnsemble:
            # Nearly half a unit puts the boundary between the margins 0 and 1, and leaves a tie at 0.
            scaled = np.append(self.values * scale, self.bias * scale + 0.499)
            scaled[order] = rounding(scaled[None, order], lambda column, _: column.round())[0]
            return self._with(scaled[:-1], scaled[-1])

        return at

    def _with(self, values: NDArray, bias: float) -> TreeEnsemble:
        whole = values.astype(np.int64).tolist()
        return TreeEnsemble.of(int(bias), [_relabel(tree, whole) for tree in self.trees])
