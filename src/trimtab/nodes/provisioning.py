"""Launches nodes for pods as Karpenter does: first fit, largest pod first, then the cheapest type that holds each."""

from collections.abc import Callable, Sequence

import numpy as np

from trimtab.nodes.simulation import can_launch_for, largest_first, shared_mask, total_need
from trimtab.nodes.supply import Rows
from trimtab.nodes.world import Scenario
from trimtab.scheduling.fleet import Node, View
from trimtab.scheduling.pods import Pod

Placements = list[tuple[Pod, Node]]


def provision(
    scenario: Scenario, pods: Sequence[Pod], dearest: float = np.inf, log: Callable[[Placements], None] | None = None
) -> list[Pod]:
    """Commits as it goes, and returns the pods that fit nowhere. It avoids types above the price `dearest`."""
    fleet = scenario.fleet
    launched: list[Node] = []
    waiting = largest_first(pods)
    while waiting:
        left = []
        for pod in waiting:
            view = fleet.lens.view(pod.traits)
            while not (node := fleet.find(pod, view)) and view.relaxed and not can_launch_for(scenario, pod, view):
                view = view.relaxed
            if node is None and (node := _launch_for(scenario, pod, view, dearest)):
                launched.append(node)
            if node is None:
                left.append(pod)
                continue
            fleet.place(pod, node)
            if log:
                log([(pod, node)])
            if node.index >= fleet.committed or fleet.mark > 200:
                fleet.commit()
        fleet.commit()
        for node in launched:
            shrink(scenario, node)
        # Shrinking frees room under a pool's limits, and a pod's peers may have come after it.
        if len(left) == len(waiting):
            break
        waiting, launched = left, []
    return waiting


def _launch_for(scenario: Scenario, pod: Pod, view: View, dearest: float) -> Node | None:
    fleet, supply = scenario.fleet, scenario.supply
    for rows in supply.options(fleet, pod.need, view.mask):
        if len(rows := rows[fleet.empty_rows_allowed(view, rows)] if view.counted else rows):
            mark = fleet.mark
            node = supply.launch(fleet, _roomiest(scenario, rows, dearest))
            if fleet.fits(pod, view, node):
                return node
            fleet.roll_back(mark)
    return None


def _roomiest(scenario: Scenario, rows: Rows, dearest: float) -> int:
    """Among equals it takes the next place in turn, so that nodes spread over zones."""
    supply = scenario.supply
    rows = rows[: max(1, int(np.searchsorted(supply.facts.prices[rows], dearest, "right")))]
    # Karpenter keeps accelerators for pods that ask for them.
    plain = rows[~supply.facts.is_exotic[rows]]
    rows = plain if len(plain) else rows
    room = supply.room[rows, :3].astype(float)
    volume = room[:, 0] * np.minimum(room[:, 1], room[:, 0] * 2**23 * 1.1)
    best = rows[volume >= volume.max()]
    best = best[supply.facts.prices[best] <= supply.facts.prices[best].min()]
    return int(best[len(scenario.fleet.nodes) % len(best)])


def shrink(scenario: Scenario, node: Node) -> None:
    """Changes a new node to the cheapest type that holds its pods in the same place."""
    fleet, supply, pods = scenario.fleet, scenario.supply, node.movable
    facts = supply.facts
    if not pods:
        fleet.close(node)
        fleet.commit()
        return
    views = [fleet.lens.view(traits) for traits in {pod.traits for pod in pods}]
    for index, view in enumerate(views):
        while not view.allows[node.row] and view.relaxed:
            view = views[index] = view.relaxed
    shelf = next(shelf for shelf in supply.shelves if shelf.pool is facts.pools[node.row])
    rows = supply.fitting(shelf, total_need(pods), shared_mask(views))
    rows = rows[(facts.place[rows] == facts.place[node.row]) & (facts.prices[rows] < facts.prices[node.row])]
    rows = rows[(facts.capacity[rows] <= facts.capacity[node.row]).all(axis=1)] if min(shelf.limits) < np.inf else rows
    if len(rows):
        fleet.reseat(node, supply.daemons_on(int(rows[0])) + pods, int(rows[0]))
        fleet.commit()
