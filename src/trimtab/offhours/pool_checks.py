"""The faults of the pool that is meant to empty, and of what runs on it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from trimtab.model.clock import HOUR, parse_duration
from trimtab.model.findings import Ref, Severity
from trimtab.model.words import counted, listed
from trimtab.model.workloads import Workload
from trimtab.nodes.disruption import is_frozen, pool_reasons
from trimtab.nodes.pools import Pool
from trimtab.nodes.world import World
from trimtab.offhours.faults import Fault
from trimtab.offhours.reach import Reach, barring, pool_keys
from trimtab.offhours.setup import Setup

_ERROR, _WARNING = Severity.ERROR, Severity.WARNING
_LONGEST_WAIT = 2 * HOUR
_MOST_FROZEN_SHARE = 0.25


class PoolChecks:
    def __init__(self, setup: Setup, world: World, reach: Reach) -> None:
        self._setup, self._world, self._reach = setup, world, reach
        self._sleepers = [each.workload for each in setup.sleepers if each.workload.ref.kind != "DaemonSet"]
        aimed = [pool for each in self._sleepers for pool in reach.aimed(each)]
        self.pools = list(dict.fromkeys(aimed or (pool for each in self._sleepers for pool in self._invited(each))))

    def faults(self, also_asleep: Iterable[Ref]) -> Iterator[Fault]:
        """`also_asleep` are workloads that sleep but are not being audited."""
        for workload in self._sleepers:
            yield from self._pinning(workload)
        yield from self._unpinned()
        for pool in self.pools:
            yield from self._pool(pool)
        sleeping = {*also_asleep, *(each.ref for each in self._sleepers)}
        why_awake = {each.workload.ref: each.why_awake for each in self._setup.subjects}
        for workload in self._setup.snapshot.workloads:
            if workload.ref not in sleeping and not self._world.model.spares[workload.ref].traits.follows_node:
                yield from self._lodger(workload, why_awake.get(workload.ref))

    def _invited(self, workload: Workload) -> list[Pool]:
        """The tainted pools whose taints it tolerates by name."""
        named = [each for each in workload.next_spec.tolerations if each.key]
        return [
            pool
            for pool in self._world.pools
            if barring(pool) and all(any(each.tolerates(taint) for each in named) for taint in barring(pool))
        ]

    def _pinning(self, workload: Workload) -> Iterator[Fault]:
        ref, keys, aimed = workload.ref, pool_keys(workload.next_spec), self._reach.aimed(workload)
        if keys and not aimed and self._world.snapshot.cluster.sees("NodePool") and ref not in self._reach.nodes_of:
            unknown = "" if self._world.pools else " The input has no pool or node at all."
            message = f"No pool has the {listed(sorted(keys))} that it selects, so its pods stay Pending.{unknown}"
            fix = "Create the pool before the pinning, or mend the selector."
            yield Fault("pool-missing", _WARNING if unknown else _ERROR, ref, message, fix)
        elif aimed and not self._reach.admitted(workload):
            taints = listed(f"{each.key}={each.value}:{each.effect}" for each in barring(aimed[0]))
            message = f'It selects "{aimed[0].name}" but does not tolerate its taint, so its pods stay Pending.'
            yield Fault("selector-without-toleration", _ERROR, ref, message, f"Add a toleration for {taints}.")
        elif not keys and (invited := [pool for pool in self._invited(workload) if pool in self.pools]):
            message = f'It tolerates "{invited[0].name}" but does not select it, so it can run on nodes that stay up.'
            yield Fault("toleration-without-selector", _ERROR, ref, message, "Add the pool's label as a nodeSelector.")

    def _unpinned(self) -> Iterator[Fault]:
        loose = [
            each
            for each in self._sleepers
            if not pool_keys(each.next_spec) and not any(pool in self.pools for pool in self._invited(each))
        ]
        fix = "`trimtab offhours plan` writes a pool for them, and their pinning."
        for namespace in dict.fromkeys(each.namespace for each in loose):
            names = [each.ref.name for each in loose if each.namespace == namespace]
            message = f"{counted(len(names), 'workload')} ({listed(names, 3)}) can share nodes with what stays awake."
            yield Fault("not-pinned", _WARNING, Ref("Namespace", None, namespace), message, fix)

    def _pool(self, pool: Pool) -> Iterator[Fault]:
        if not barring(pool):
            message = f'"{pool.name}" has no NoSchedule taint, so any pod can land there and keep its nodes up.'
            fix = "Taint it, once the sleeping workloads and the DaemonSets tolerate the taint."
            yield Fault("pool-not-tainted", _ERROR, pool.ref, message, fix, [pool.ref])
        yield from lingering_faults(pool, self._setup)

    def _lodger(self, workload: Workload, why_awake: str | None) -> Iterator[Fault]:
        """An untainted pool admits everything, which is that pool's fault and not each workload's."""
        ref, reach = workload.ref, self._reach
        placed = [pool for pool in (*reach.running_in(workload), *reach.aimed(workload)) if pool in self.pools]
        pools = placed + [pool for pool in reach.admitted(workload) if pool in self.pools]
        pools = [pool for pool in pools if barring(pool) or pool in reach.aimed(workload)]
        if not pools or (workload.runs_to_completion and not workload.replicas):
            return
        place = f'{"runs" if placed else "can land"} on "{pools[0].name}"'
        if any(each.workload is workload for each in self._setup.downscalers):
            message = f"The downscaler {place}: it keeps a node up, and if that node goes nothing may wake the rest."
            yield Fault("downscaler-on-sleeping-pool", _ERROR, ref, message, "Run it on a pool that stays up.", [ref])
        elif why_awake:
            subject = workload.scaled_object or ref
            message = f"{ref} {place} and does not sleep: {why_awake}."
            fix = "Let the downscaler scale it, or move it off the pool."
            severity = _WARNING if workload.runs_to_completion or not placed else _ERROR
            yield Fault("keeps-node-awake", severity, subject, message, fix, [ref])
        else:
            message = f"It never sleeps, and {place}."
            fix = "Remove its selector for the pool, and narrow its tolerations."
            yield Fault("foreign-pod-on-pool", _ERROR if placed else _WARNING, ref, message, fix, [ref])


def lingering_faults(pool: Pool, setup: Setup) -> Iterator[Fault]:
    """What makes a pool keep its nodes once they are empty."""
    causes = [(each.message, each.fix) for each in pool_reasons(pool, True, setup.snapshot.at) if each.lasting]
    wait, hours = pool.spec.disruption.consolidate_after, setup.hours_off
    if not causes and hours and sum(is_frozen(pool, at) for at in hours) > _MOST_FROZEN_SHARE * len(hours):
        causes.append(
            (f'"{pool.name}" has a budget of 0 nodes in the off-hours.', "Limit it to other reasons than Empty.")
        )
    with suppress(ValueError):
        if parse_duration(wait) > _LONGEST_WAIT:
            causes.append((f'"{pool.name}" has consolidateAfter: {wait}.', "Set consolidateAfter: 1m."))
    for message, fix in causes:
        yield Fault("keeps-node-awake", _ERROR, pool.ref, f"{message} Its empty nodes stay.", fix, [pool.ref])
