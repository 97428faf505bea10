"""The cheapest fleet found under the pools' requirements and limits, beside a proven lower bound."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict

from trimtab.model import machines
from trimtab.model.node_results import PlannedNode, Repack
from trimtab.nodes.consolidation import Consolidation, is_no_saving
from trimtab.nodes.packing import Demand, Packer
from trimtab.nodes.provisioning import Placements, provision
from trimtab.nodes.simulation import place_on_existing
from trimtab.nodes.world import Scenario, World
from trimtab.scheduling.fleet import Lens, Node
from trimtab.scheduling.pods import Pod, Rules

_FEW_PODS, _MANY_PODS = 400, 20_000
_SIZES_TRIED = 10


class Packing(NamedTuple):
    scenario: Scenario
    placements: Placements
    unplaced: list[Pod]

    @property
    def merit(self) -> tuple[int, float]:
        return len(self.unplaced), round(self.scenario.hourly, 6)


class Repacker:
    """Preferences are set aside, and gates too: this is where the pods could be, not where Karpenter will put them."""

    def __init__(self, world: World, scenario: Scenario, pending: Sequence[Pod] = ()) -> None:
        self._world = world
        self._start = replace(scenario, fleet=scenario.fleet.copy(Lens(world.model, Rules.KARPENTER, prefers=False)))
        self._as_it_is = Packing(self._start.copy(), [], list(pending))
        fleet = self._start.fleet
        leaving = [node for node in fleet.alive if self._can_go(node)]
        self._stuck = [pod for pod in pending if pod.traits.unmodelled]
        self._pending = [pod for pod in pending if not pod.traits.unmodelled]
        self._pods = [pod for node in leaving for pod in node.movable] + self._pending
        for node in leaving:
            fleet.close(node)
        fleet.commit()
        self.kept = fleet.alive
        self._own_rows = np.array([node.row for node in leaving if world.price(node)], np.int64)

    def _can_go(self, node: Node) -> bool:
        """A node stays if no pool could replace it, or it holds a pod that no new node could take."""
        scenario, pool = self._start, self._world.facts.pools[node.row]
        if pool is None or pool.spec.replicas is not None or is_no_saving(self._world, node):
            return False
        if self._world.price(node) is None:
            return not node.movable
        views = ((pod, scenario.fleet.lens.view(pod.traits)) for pod in node.movable)
        return all(
            not pod.traits.unmodelled and len(scenario.supply.rows_for(pod.need, view.mask, view.mask_id))
            for pod, view in views
        )

    def lower_bound(self) -> float:
        start = self._start
        if not self._pods or not len(start.supply.rows):
            return start.hourly
        free = np.maximum([node.free for node in self.kept], 0).sum(axis=0).astype(float) if self.kept else None
        # A running node may be cheaper than any that its pool can launch now.
        rows = np.r_[start.supply.rows, self._own_rows]
        return start.hourly + Demand(start, self._pods).relaxed(start, rows, free).bound

    def first_fit(self, dearest: float = np.inf) -> Packing:
        scenario, placements = self._start.copy(), Placements()
        return Packing(scenario, placements, self._stuck + provision(scenario, self._pods, dearest, placements.extend))

    def by_prices(self, dearest: float = np.inf) -> Packing:
        scenario, placements = self._start.copy(), Placements()
        waiting = [pod for pod, _ in place_on_existing(scenario, self._pods)] if self.kept else self._pods
        placements += scenario.fleet.placed_since()
        scenario.fleet.commit()
        left = Packer(scenario, placements.extend).pack(waiting, dearest)
        endings = []
        for ceiling in self._ceilings(scenario, left):
            ending, last = scenario.copy(), list(placements)
            endings.append(Packing(ending, last, self._stuck + provision(ending, left, ceiling, last.extend)))
        return min(endings, key=lambda ending: ending.merit)

    def thinned(self) -> Packing:
        """Keeps the nodes that Karpenter would keep."""
        settled, scenario, placements = self._as_it_is.scenario.copy(), self._as_it_is.scenario.copy(), Placements()
        Consolidation(self._world, settled, lambda _: False).run()
        leaving = [node for node in scenario.fleet.alive if not settled.fleet.nodes[node.index].is_alive]
        pods = [pod for node in leaving for pod in node.movable] + self._pending
        for node in leaving:
            scenario.fleet.close(node)
        scenario.fleet.commit()
        return Packing(scenario, placements, self._stuck + provision(scenario, pods, log=placements.extend))

    def _ceilings(self, scenario: Scenario, pods: Sequence[Pod]) -> list[float]:
        """First fit is quick on a few pods, so it is tried with several largest sizes."""
        prices = np.unique(scenario.supply.facts.prices[scenario.supply.rows])
        if not len(prices) or not 0 < len(pods) <= _FEW_PODS or len(scenario.fleet.nodes) > _FEW_PODS:
            return [np.inf]
        return [np.inf, *np.unique(np.geomspace(prices[0], min(prices[-1], 100 * prices[0]), _SIZES_TRIED)).tolist()]

    def candidates(self, bound: float) -> Iterator[Packing]:
        yield self._as_it_is
        yield self.by_prices()
        if len(self._own_rows) and len(self._pods) <= _MANY_PODS:
            yield self.thinned()
        # Replicas that must be apart need many nodes, so none should be very large.
        lens = self._start.fleet.lens
        apart = Counter(
            pod.traits.owner
            for pod in self._pods
            if any(each.tally and each.tally.domains.is_per_node for each in lens.view(pod.traits).counted)
        )
        if apart and len(self._pods) <= _MANY_PODS:
            yield self.by_prices((bound - self._start.hourly) / max(apart.values()))
        if len(self._pods) <= _FEW_PODS:
            yield from map(self.first_fit, self._ceilings(self._start, self._pods))


def repack(world: World, scenario: Scenario, pending: Sequence[Pod] = ()) -> Repack:
    repacker = Repacker(world, scenario, pending)
    bound, first_fit = repacker.lower_bound(), repacker.first_fit()
    best = min((*repacker.candidates(bound), first_fit), key=lambda packing: packing.merit)
    real = len(world.snapshot.cluster.all(machines.Node))
    nodes = [
        PlannedNode(
            **asdict(world.offer(node)), name=node.name, kept=node.index < real, pods=[pod.name for pod in node.movable]
        )
        for node in best.scenario.fleet.alive
    ]
    hourly = round(best.scenario.hourly, 6)
    order = [pod.name for pod, _ in best.placements]
    return Repack(
        hourly,
        min(round(bound, 6), hourly),
        round(first_fit.scenario.hourly, 6),
        nodes,
        sorted(pod.name for pod in best.unplaced),
        order,
    )


def cheapest_hourly(world: World, scenario: Scenario, overflows: Callable[[Node], bool]) -> float:
    """For the plan, which counts no fleet that would have run a node out of memory."""
    packing = Repacker(world, scenario).by_prices()
    is_sound = not packing.unplaced and not any(
        map(overflows, {packing.scenario.fleet.nodes[node.index] for _, node in packing.placements})
    )
    return min(packing.scenario.hourly, scenario.hourly) if is_sound else scenario.hourly
