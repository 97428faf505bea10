"""How many pods fit on a node, and so the fewest nodes that could hold them. Constraints can only raise that number."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from trimtab.model.findings import Finding, Severity
from trimtab.model.quantity import PODS, Millis, spell, whole_units
from trimtab.model.record import Record
from trimtab.model.totals import add
from trimtab.model.workloads import Shape, Workload

Allocatable = Mapping[str, int]
"""Millicores, bytes and pods. A resource that is left out is taken as plentiful."""


class Fit(Record, frozen=True):
    pods_per_node: int | None
    """Null where the pod requests none of the node's resources."""
    limited_by: str | None
    min_nodes: int | None
    """A lower bound. Null where a pod fits on no such node."""


class _Demand(NamedTuple):
    needs: Millis
    pods: int


def _demand(shape: Shape, node: Allocatable) -> _Demand:
    needs = {resource: whole_units(resource, amount) for resource, amount in shape.requests.items()} | {PODS: 1}
    return _Demand({resource: needs[resource] for resource in node if needs.get(resource)}, shape.pods)


def _per_node(needs: Millis, node: Allocatable) -> tuple[int | None, str | None]:
    scarcest = max(needs, key=lambda resource: needs[resource] / node[resource], default=None)
    return (node[scarcest] // needs[scarcest], scarcest) if scarcest else (None, None)


def workload_fit(workload: Workload, node: Allocatable) -> Fit:
    per_node, scarcest = _per_node(_demand(workload.shapes[0], node).needs, node)
    shapes = workload.shapes
    if workload.ref.kind == "DaemonSet":  # It follows the nodes, and asks for none.
        return Fit(per_node, scarcest, None if per_node == 0 else 0)
    return Fit(per_node, scarcest, _fewest_nodes(shapes, node)[0])


def overall_fit(workloads: Iterable[Workload], node: Allocatable) -> Fit:
    """DaemonSets are left out, since one may not run on these nodes, and a lower bound must hold either way."""
    nodes, scarcest = _fewest_nodes(
        (shape for each in workloads if each.ref.kind != "DaemonSet" for shape in each.shapes), node
    )
    return Fit(None, scarcest, nodes)


def _fewest_nodes(shapes: Iterable[Shape], node: Allocatable) -> tuple[int | None, str | None]:
    demands = [_demand(shape, node) for shape in shapes if shape.pods]
    total: Millis = {}
    for needs, pods in demands:
        per_node, scarcest = _per_node(needs, node)
        if per_node == 0:
            return None, scarcest
        add(total, needs, pods)
    bounds = {resource: _bound(resource, demands, node[resource], total[resource]) for resource in total}
    scarcest = max(total, key=lambda resource: (bounds[resource], total[resource] / node[resource]), default=None)
    return (bounds[scarcest] if scarcest else min(1, len(demands))), scarcest


def _bound(resource: str, demands: list[_Demand], capacity: int, total: int) -> int:
    """By volume, and by count: of the pods that need at least `size`, a node holds at most capacity // size."""
    bound = -(-total // capacity)
    larger = 0
    for size, pods in sorted(((needs[resource], pods) for needs, pods in demands if resource in needs), reverse=True):
        larger += pods
        bound = max(bound, -(-larger // (capacity // size)))
    return bound


def fit_findings(workload: Workload, node: Allocatable) -> Iterator[Finding]:
    for shape in workload.shapes:
        needs = _demand(shape, node).needs
        for resource in (resource for resource in needs if needs[resource] > node[resource]):
            wanted, offered = spell(resource, needs[resource]), spell(resource, node[resource])
            message = f"One pod requests {wanted} of {resource}, and the node has {offered}: it would stay Pending."
            yield Finding(
                "pod-exceeds-node", Severity.ERROR, workload.ref, message, "Lower the request or use a larger node."
            )
