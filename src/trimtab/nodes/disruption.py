"""A NodePool's own say in consolidation: its policy, and its budgets with their schedules."""

from collections.abc import Iterator
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from trimtab.model.clock import DAY, parse_duration
from trimtab.model.controllers import scaled_count
from trimtab.model.machines import NodeBudget
from trimtab.model.node_results import Reason
from trimtab.model.pods import condition_status
from trimtab.nodes.pools import Pool

_DEFAULT_BUDGETS = (NodeBudget("10%"),)
_HORIZON = 35 * DAY
_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def _budgets(pool: Pool, is_empty: bool) -> list[NodeBudget]:
    reason = "Empty" if is_empty else "Underutilized"
    return [
        each for each in pool.spec.disruption.budgets or _DEFAULT_BUDGETS if not each.reasons or reason in each.reasons
    ]


def _active_until(budget: NodeBudget, at: int) -> int | None:
    """None where it is not active. Schedules are in UTC, and one that cannot be read always applies."""
    try:
        duration = parse_duration(budget.duration)
        hits = CronSim(_MACROS.get(budget.schedule, budget.schedule), datetime.fromtimestamp(at + 1, UTC), reverse=True)
        end = int(next(hits, datetime.fromtimestamp(0, UTC)).timestamp()) + duration
    except (ValueError, CronSimError):
        return at + _HORIZON
    return end if end > at else None


def is_frozen(pool: Pool, at: int) -> bool:
    """Whether a budget lets not even an empty node go."""
    return any(not scaled_count(each.nodes, 1) and _active_until(each, at) for each in _budgets(pool, is_empty=True))


def nodes_at_once(pool: Pool, nodes: int) -> int:
    """At the best time of day."""
    return min(
        (scaled_count(each.nodes, nodes) for each in _budgets(pool, is_empty=False) if not each.schedule), default=nodes
    )


def pool_reasons(pool: Pool, is_empty: bool, at: int) -> Iterator[Reason]:
    disruption, name = pool.spec.disruption, f'NodePool "{pool.name}"'
    for applies, cause, fix in (
        (pool.spec.replicas is not None, "has a fixed number of replicas", "Lower spec.replicas, or remove it."),
        (disruption.consolidate_after == "Never", "has consolidateAfter: Never", "Set consolidateAfter: 1m."),
        (
            disruption.consolidation_policy == "WhenEmpty" and not is_empty,
            "consolidates only empty nodes",
            "Set consolidationPolicy: WhenEmptyOrUnderutilized (WhenUnderutilized in v1beta1).",
        ),
    ):
        if applies:
            yield Reason("consolidation-off", "blocks", pool.ref, f"{name} {cause}.", fix)
    yield from _budget_reasons(pool, _budgets(pool, is_empty), at)


def _budget_reasons(pool: Pool, budgets: list[NodeBudget], at: int) -> Iterator[Reason]:
    name, count = f'NodePool "{pool.name}"', max(len(pool.nodes), 1)
    closed = [each for each in budgets if not scaled_count(each.nodes, count)]
    free_from = at
    while free_from < at + _HORIZON and (
        ends := list(filter(None, (_active_until(each, free_from) for each in closed)))
    ):
        free_from = max(ends)
    if free_from >= at + _HORIZON:
        message = f"{name} has a disruption budget of 0 nodes that never lifts."
        yield Reason("budget-zero", "blocks", pool.ref, message, 'Give it a schedule and duration, or allow "10%".')
    elif free_from > at:
        moment = datetime.fromtimestamp(free_from, UTC).strftime(
            "%A %H:%M" if free_from < at + 7 * DAY else "%Y-%m-%d %H:%M"
        )
        message = f"{name} has a budget of 0 nodes for now, and can act from {moment} UTC."
        yield Reason(
            "budget-zero", "blocks", pool.ref, message, "Wait, or shorten the budget's duration.", lasting=False
        )
    else:
        allowed = min(
            (scaled_count(each.nodes, count) for each in budgets if _active_until(each, at)), default=count + 1
        )
        busy = sum(
            bool(node.metadata.deletion_timestamp)
            or condition_status(node.status.conditions, "Ready") in ("False", "Unknown")
            for node in pool.nodes
        )
        if busy >= allowed:
            message = f"{name} may disrupt {allowed} at a time, and {busy} of its nodes are not ready or already going."
            yield Reason("budget-zero", "blocks", pool.ref, message, "Wait, or mend those nodes.", lasting=False)
