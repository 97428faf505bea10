"""Packs pods onto the types that the linear programme chooses, filling each node by its dual prices."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from trimtab.nodes.bound import Indexes, Matrix, Relaxation, relax
from trimtab.nodes.provisioning import Placements, shrink
from trimtab.nodes.supply import Rows
from trimtab.nodes.world import Scenario
from trimtab.scheduling.fleet import Node
from trimtab.scheduling.pods import Pod

_FEWEST_PODS = 12
_MOST_ROUNDS = 14
_CHOICES = 400
_PODS_CHOSEN_WITH_CARE = 12
_NEARLY_WHOLE = 0.03
_SHARE_FOR_CONSTRAINED_PODS = 0.85


class Demand:
    """Pods as arrays, by shape."""

    def __init__(self, scenario: Scenario, pods: Sequence[Pod]) -> None:
        views = [scenario.fleet.lens.view(pod.traits) for pod in pods]
        masks = {view.mask_id: view.mask for view in views}
        numbers = {mask_id: number for number, mask_id in enumerate(masks)}
        shapes: dict[tuple[int, ...], int] = {}
        self.shape = np.array(
            [
                shapes.setdefault((numbers[view.mask_id], *pod.need), len(shapes))
                for pod, view in zip(pods, views, strict=True)
            ]
        )
        table = np.array(list(shapes), float)
        self.pods, self.masks = pods, np.array(list(masks.values()))
        self.groups, self.needs = table[:, 0].astype(np.intp), table[:, 1:]
        self.is_constrained = np.array([bool(view.counted) for view in views])

    def relaxed(self, scenario: Scenario, rows: Rows, free: Matrix | None = None) -> Relaxation:
        supply, counts = scenario.supply, np.bincount(self.shape).astype(float)
        return relax(
            self.needs,
            counts,
            self.groups,
            self.masks[:, rows],
            supply.room[rows].astype(float),
            supply.facts.prices[rows],
            free,
        )


class Packer:
    def __init__(self, scenario: Scenario, log: Callable[[Placements], None]) -> None:
        self._scenario, self._fleet, self._supply, self._log = scenario, scenario.fleet, scenario.supply, log
        self._random = np.random.default_rng(0)

    def pack(self, pods: Sequence[Pod], dearest: float) -> list[Pod]:
        """Each round launches the whole nodes of the programme's answer. Returns the few pods that are left."""
        left = list(pods)
        for _ in range(_MOST_ROUNDS):
            rows = self._affordable(dearest)
            if len(left) < _FEWEST_PODS or not len(rows):
                break
            demand = Demand(self._scenario, left)
            if demand.is_constrained.mean() > 0.9 and len(left) < len(pods):
                break
            answer = demand.relaxed(self._scenario, rows)
            is_placed = self._round(demand, answer, rows)
            left = [pod for pod, placed in zip(left, is_placed.tolist(), strict=True) if not placed]
            parts = (answer.nodes % 1 if is_placed.any() else np.minimum(answer.nodes, 1)) * self._supply.facts.prices[
                rows[answer.types]
            ]
            dearest = min(dearest, float(parts.max(initial=0)) * 0.999)
        return left

    def _affordable(self, dearest: float) -> Rows:
        supply = self._supply
        shelves = (
            supply.within_limits(self._fleet, shelf, shelf.rows[shelf.prices <= dearest]) for shelf in supply.shelves
        )
        return np.concatenate([supply.rows[:0], *shelves])

    def _round(self, demand: Demand, answer: Relaxation, rows: Rows) -> np.typing.NDArray[np.bool_]:
        is_placed = np.zeros(len(demand.pods), bool)
        nodes = {
            kind: self._launch(demand, rows, int(rows[answer.types[kind]]), int(count + _NEARLY_WHOLE))
            for kind, count in enumerate(answer.nodes.tolist())
        }
        nodes = {kind: own for kind, own in nodes.items() if own}
        if not nodes:
            return is_placed
        # Each pod draws the type that it is meant for, in the programme's proportions.
        meant_for = (answer.shares.cumsum(axis=1)[demand.shape] < self._random.random(len(demand.pods))[:, None]).sum(
            axis=1
        )
        self._spread_constrained(demand, meant_for, nodes, is_placed)
        values = np.where(answer.allowed, demand.needs @ answer.unit_prices.T, np.inf)
        regret = values / np.clip(values.min(axis=1, keepdims=True), 1e-12, 1e12) - 1
        for kind, own in nodes.items():
            free = np.flatnonzero(~is_placed & ~demand.is_constrained & answer.allowed[demand.shape, kind])
            free = self._random.permutation(free)
            # Its own pods first, in random order, and then those that lose the least by coming here.
            is_another_nodes = np.isin(meant_for[free], [other for other in nodes if other > kind])
            queue = free[
                np.lexsort(
                    (is_another_nodes, np.where(meant_for[free] == kind, -1, regret[demand.shape[free], kind].round(3)))
                )
            ]
            for node in own:
                queue = self._fill(node, demand, queue, answer.unit_prices[kind], is_placed)
        self._log(self._fleet.placed_since())
        self._fleet.commit()
        for node in (node for own in nodes.values() for node in own):
            shrink(self._scenario, node)
        return is_placed

    def _launch(self, demand: Demand, rows: Rows, like: int, count: int) -> list[Node]:
        """Takes the rows that the programme cannot tell apart in turn, which spreads the nodes over zones."""
        supply, facts = self._supply, self._supply.facts
        rows = (
            rows[(facts.prices[rows] == facts.prices[like]) & (facts.types[rows] == facts.types[like])]
            if count
            else rows[:0]
        )
        rows = rows[
            (demand.masks[:, rows] >= demand.masks[:, [like]]).all(axis=0)
            & (supply.room[rows] >= supply.room[like]).all(axis=1)
        ]
        shelves = {shelf.pool: shelf for shelf in supply.shelves}
        nodes = []
        for _ in range(count):
            row = rows[[len(self._fleet.nodes) % len(rows)]]
            if (pool := facts.pools[row[0]]) and len(supply.within_limits(self._fleet, shelves[pool], row)):
                nodes.append(supply.launch(self._fleet, int(row[0])))
        return nodes

    def _spread_constrained(
        self, demand: Demand, meant_for: Indexes, nodes: dict[int, list[Node]], is_placed: np.typing.NDArray[np.bool_]
    ) -> None:
        """They go first, round the nodes in turn, while there is still a choice."""
        fleet, everywhere = self._fleet, [node for own in nodes.values() for node in own]
        turns: dict[int, int] = defaultdict(int)
        is_minority = bool(demand.is_constrained.mean() < 0.5)
        reserve = {
            node: [free * (1 - _SHARE_FOR_CONSTRAINED_PODS) * is_minority for free in node.free] for node in everywhere
        }
        waiting = np.flatnonzero(demand.is_constrained).tolist()
        for _ in range(3):  # A spread or an affinity may allow later what it refused at first.
            for index in waiting:
                pod, kind = demand.pods[index], int(meant_for[index])
                view, own = fleet.lens.view(pod.traits), nodes.get(kind, [])
                turn = turns[kind] = turns[kind] + 1
                bounds = fleet.bounds(view)
                for group in (own, everywhere):
                    node = next(
                        (
                            node
                            for step in range(min(len(group), _CHOICES))
                            if view.allows[(node := group[(turn + step) % len(group)]).row]
                            and all(
                                need <= free - kept or not need
                                for need, free, kept in zip(pod.need, node.free, reserve[node], strict=True)
                            )
                            and all(bound.admits(node.row, node.index) for bound in bounds)
                        ),
                        None,
                    )
                    if node:
                        fleet.place(pod, node)
                        is_placed[index] = True
                        break
            waiting = [index for index in waiting if not is_placed[index]]

    def _fill(
        self, node: Node, demand: Demand, queue: Indexes, unit_prices: Matrix, is_placed: np.typing.NDArray[np.bool_]
    ) -> Indexes:
        """Takes most pods from the head of the queue, and picks the last few to leave no priced resource over."""
        free = np.array(node.free, float)
        head = demand.needs[demand.shape[queue[: max(int(free[2]), 0)]]]
        taken = max(
            0, int((head.cumsum(axis=0) <= np.maximum(free, 0)).all(axis=1).sum() * 0.85) - _PODS_CHOSEN_WITH_CARE
        )
        free -= head[:taken].sum(axis=0)
        chosen, window = queue[:taken].tolist(), queue[taken : taken + _CHOICES + len(head) // 2]
        needs, is_open = demand.needs[demand.shape[window]], np.ones(len(window), bool)
        usual = needs.mean(axis=0) + 1e-9 if len(window) else free
        values, lateness = needs @ unit_prices, np.arange(len(window)) / max(len(window), 1)
        while (fits := is_open & ((needs <= free) | (needs == 0)).all(axis=1)).any():
            after = np.maximum(free - needs, 0)
            # What is left over is of use only as far as usual pods could fill it.
            more = (after / usual)[:, usual > 1e-6].min(axis=1)
            waste = after @ unit_prices - np.where(more >= 1, more * (usual @ unit_prices), 0)
            best = int(np.where(fits, waste - 0.2 * values + 0.2 * lateness * (usual @ unit_prices), np.inf).argmin())
            is_open[best] = False
            free -= needs[best]
        chosen += window[~is_open].tolist()
        for index in chosen:
            self._fleet.place(demand.pods[index], node)
        is_placed[chosen] = True
        rest = queue[taken + len(window) - int(is_open.sum()) :]
        rest[: int(is_open.sum())] = window[is_open]
        return rest
