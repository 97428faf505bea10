"""What a node is, apart from its pods. Existing nodes and nodes that could be launched are rows of one table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.model.placement import NodeSelectorTerm, Taint, Toleration
from trimtab.model.selectors import Requirement

Mask = NDArray[np.bool_]


class Host(NamedTuple):
    name: str
    """Empty for a node that does not exist yet."""
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    allocatable: Mapping[str, int]


class Column(NamedTuple):
    codes: NDArray[np.int32]
    """For each row, an index into `values`, or -1 where the label is absent."""
    values: dict[str, int]


class Hosts:
    def __init__(self, rows: Sequence[Host]) -> None:
        self.rows = rows
        self._columns: dict[str | None, Column] = {}
        self._matches: dict[tuple[Requirement, bool], Mask] = {}
        taints: dict[tuple[Taint, ...], int] = {}
        self._taint_codes = np.array([taints.setdefault(host.taints, len(taints)) for host in rows], np.int32)
        self._taints = list(taints)

    def everywhere(self) -> Mask:
        return np.ones(len(self.rows), bool)

    def column(self, key: str | None) -> Column:
        """None is the node's name."""
        if key not in self._columns:
            values: dict[str, int] = {}
            cells = [host.name if key is None else host.labels.get(key) for host in self.rows]
            codes = [-1 if cell is None else values.setdefault(cell, len(values)) for cell in cells]
            self._columns[key] = Column(np.array(codes, np.int32), values)
        return self._columns[key]

    def matching(self, requirements: Iterable[Requirement], by_name: bool = False) -> Mask:
        mask = self.everywhere()
        for each in requirements:
            if (each, by_name) not in self._matches:
                codes, values = self.column(None if by_name else each.key)
                accepted = np.zeros(len(values) + 1, bool)  # The last stands for an absent label.
                for value in (value for value in each.values if value in values) if each.operator == "In" else values:
                    accepted[values[value]] = each.matches({each.key: value})
                accepted[-1] = each.matches({})
                self._matches[each, by_name] = accepted[codes]
            mask &= self._matches[each, by_name]
        return mask

    def matching_any(self, terms: Iterable[NodeSelectorTerm]) -> Mask:
        mask = ~self.everywhere()
        for term in (term for term in terms if term.match_expressions or term.match_fields):
            mask |= self.matching(term.match_expressions) & self.matching(term.match_fields, by_name=True)
        return mask

    def tolerated(self, tolerations: Sequence[Toleration], *effects: str) -> Mask:
        accepted = [
            all(any(each.tolerates(taint) for each in tolerations) for taint in taints if taint.effect in effects)
            for taints in self._taints
        ]
        return np.array(accepted, bool)[self._taint_codes]
