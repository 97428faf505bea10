"""Prices a sleep: the nodes that the rest still needs, and the sleeping pool's for its waking hours."""

from collections import Counter
from collections.abc import Callable

from trimtab.model.offhours_results import SleepSaving
from trimtab.nodes.consolidation import Consolidation
from trimtab.nodes.world import Scenario, World
from trimtab.offhours.downscaler import SAVED_REPLICAS, Downscaler, find_downscalers, looks_like_non_production
from trimtab.offhours.setup import Setup
from trimtab.offhours.sleep import Sleep
from trimtab.plan.actions import at_replicas
from trimtab.scheduling.fleet import Node

USUAL_UPTIME = "Mon-Fri 07:00-19:00 UTC"


def suggested_sleep(world: World) -> Sleep | None:
    """For the namespaces that look like non-production, and do not sleep yet."""
    snapshot = world.snapshot
    names = {each.namespace for each in snapshot.workloads if looks_like_non_production(each.namespace)}
    if not names:
        return None
    downscalers = list(find_downscalers(snapshot)) or [Downscaler({})]
    names -= {name for name in names for each in downscalers if not each.is_fully_seen and each.watches(name)}
    names -= Setup(snapshot, downscalers, sorted(names)).namespaces.keys()
    names -= {each.namespace for each in snapshot.workloads if SAVED_REPLICAS in each.metadata.annotations}
    return Sleep(world, sorted(names), USUAL_UPTIME) if names else None


def sleep_saving(sleep: Sleep, overflows: Callable[[Node], bool]) -> SleepSaving | None:
    world = sleep.world

    def settled(scenario: Scenario) -> Scenario:
        Consolidation(world, scenario, overflows).run()
        return scenario

    awake = settled(at_replicas(world.now, sleep.replicas)[0])
    night = sleep.night(awake, sleep.replicas, overflows)
    if night is None or awake.unplaced or any(world.price(node) is None for node in awake.fleet.alive):
        return None
    rest = settled(at_replicas(awake, dict.fromkeys(sleep.replicas, 0))[0])
    return SleepSaving(
        round(world.rates.billed(awake.hourly), 6),
        round(night.billed(rest.hourly, world.rates.billed), 6),
        len(awake.fleet.alive),
        len(rest.fleet.alive),
        dict(Counter(world.offer(node).instance_type or "" for node in night.pool.fleet.alive)),
    )
