"""Which workloads can sleep on a pool of their own, and what the nodes then cost."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from trimtab.model.findings import Ref
from trimtab.model.workloads import Workload
from trimtab.nodes.consolidation import Consolidation
from trimtab.nodes.pools import GROUP_LABELS, Pool
from trimtab.nodes.provisioning import provision
from trimtab.nodes.widening import EVERY_BUILD
from trimtab.nodes.world import Scenario, World
from trimtab.offhours.downscaler import OWN_NAMES, Downscaler, find_downscalers, is_excluded, waking_replicas
from trimtab.offhours.downscaler_checks import data_at_risk
from trimtab.offhours.pool_checks import lingering_faults
from trimtab.offhours.reach import Reach, barring, pool_keys
from trimtab.offhours.setup import Setup, Subject, with_uptime
from trimtab.scheduling.fleet import Fleet, Node
from trimtab.scheduling.pods import Pod

_SLEEPING_KINDS = ("Deployment", "StatefulSet", "Rollout")
_EVERY_KIND = {"include-resources": "deployments,statefulsets,rollouts,scaledobjects"}


class Night(NamedTuple):
    """The sleeping pool's nodes, and the share of the week for which they run."""

    pool: Scenario
    share_up: float

    def billed(self, rest_hourly: float, billed: Callable[[float], float]) -> float:
        """A commitment is owed hour by hour, so the night cannot make up for the day."""
        return self.share_up * billed(rest_hourly + self.pool.hourly) + (1 - self.share_up) * billed(rest_hourly)


class Sleep:
    def __init__(self, world: World, namespaces: Sequence[str], uptime: str) -> None:
        self.world, self.namespaces, self.reach = world, namespaces, Reach(world)
        self.present_downscalers = [
            each for each in find_downscalers(world.snapshot) if any(map(each.watches, namespaces))
        ]
        spared = [name for each in self.present_downscalers for name in each.listed("exclude-deployments")]
        settings = _EVERY_KIND | {"exclude-deployments": ",".join([OWN_NAMES, *spared])}
        draft = Setup(world.snapshot, [with_uptime(Downscaler(settings), namespaces, uptime)], namespaces)
        subjects = [each for each in draft.subjects if each.workload.ref.kind not in ("DaemonSet", "StaticPod")]
        self.base = self._usual_pool([each.workload for each in subjects if each.workload.ref.kind in _SLEEPING_KINDS])
        self.is_dedicated = self._is_dedicated(subjects)
        self.left_out = {each.workload.ref: why for each in subjects if (why := self._why_not(each))}
        # The downscaler's own list is safer than annotations, which could be forgotten. But it goes by name alone.
        excluded = {ref.name for ref in self.left_out if ref.kind in _SLEEPING_KINDS}
        for ref in (each.workload.ref for each in subjects if each.workload.ref.name in excluded):
            self.left_out.setdefault(ref, "it has the name of a workload that must stay up")
        self.sleepers = [each.workload for each in subjects if each.workload.ref not in self.left_out]
        self.downscaler = with_uptime(Downscaler(self._settings(subjects, excluded)), namespaces, uptime)
        self.setup = Setup(world.snapshot, [self.downscaler], namespaces)
        self.blockers = list(lingering_faults(self.base, self.setup)) if self.base and self.is_dedicated else []

    @property
    def replicas(self) -> dict[Ref, int]:
        return {each.ref: waking_replicas(each) for each in self.sleepers}

    def night(self, state: Scenario, replicas: Mapping[Ref, int], overflows: Callable[[Node], bool]) -> Night | None:
        """The taint keeps all else off the pool, so it is a fleet apart. None where that fleet would not be sound."""
        if self.base is None or self.blockers:
            return None
        is_widened = not self.is_dedicated and (self.base, EVERY_BUILD) in self.world.wider
        reshaped = {self.base: EVERY_BUILD} if is_widened else {}
        pool = self.world.scenario(Fleet(state.fleet.lens), state.spares, reshaped, only=self.base)
        spares = ((state.spares[ref], number) for ref, count in replicas.items() for number in range(count))
        if provision(pool, [Pod(f"{spare.name}-{number}", spare.traits, spare.need) for spare, number in spares]):
            return None
        Consolidation(self.world, pool, overflows).run()
        return None if any(map(overflows, pool.fleet.alive)) else Night(pool, 1 - self.setup.share_off)

    def _usual_pool(self, workloads: Sequence[Workload]) -> Pool | None:
        running = Counter(pool for each in workloads for pool in self.reach.running_in(each))
        counts = running or Counter(pool for each in workloads for pool in self.reach.admitted(each)[:1])
        return min(counts, key=lambda pool: (-counts[pool], pool.name), default=None)

    def _is_dedicated(self, subjects: Sequence[Subject]) -> bool:
        """The pool is tainted already, and no other namespace uses it."""
        others = (
            each
            for each in self.world.snapshot.workloads
            if each.namespace not in self.namespaces and each.ref.kind not in ("DaemonSet", "StaticPod")
        )
        return bool(self.base and barring(self.base) and subjects) and not any(
            self.base in (*self.reach.running_in(each), *self.reach.aimed(each)) for each in others
        )

    def _why_not(self, subject: Subject) -> str | None:
        workload, base = subject.workload, self.base
        spec, traits = workload.next_spec, self.world.model.spares[workload.ref].traits
        if workload.ref.kind not in _SLEEPING_KINDS or not workload.controller:
            return f"a {workload.ref.kind} is not scaled, and stays where it is"
        if why := subject.why_awake or data_at_risk(workload, self.world) or traits.unmodelled:
            return why
        own_labels = _inherited_keys(base) if base and not self.is_dedicated else pool_keys(spec)
        reasons = {
            f"{workload.owner} owns it, and would scale it back": workload.owner,
            "it is excluded from the downscaler": is_excluded(workload.metadata, self.world.snapshot.at),
            f"its {traits.local_storage} may hold data, which would go with the node": traits.local_storage,
            "it is the downscaler": any(each.downscaler for each in spec.containers),
            "its pod template is in another object": not workload.controller.spec.template,
            "it is tied to a node": traits.named_node or any(e.code == "pinned-to-node" for e in traits.constraints),
            "it must run beside other pods": any(
                each.code == "pod-affinity" and not each.selects_itself for each in traits.constraints
            ),
            "it selects a pool of its own": base
            and (pool_keys(spec) - own_labels or base not in self.reach.selected(workload)),
        }
        return next((why for why, applies in reasons.items() if applies), None)

    def _settings(self, subjects: Sequence[Subject], excluded: set[str]) -> dict[str, str]:
        by_keda = {each.workload.ref: scaler for each in subjects if (scaler := each.workload.scaled_object)}
        kinds = {each.ref.kind for each in self.sleepers} | {"ScaledObject" for e in self.sleepers if e.ref in by_keda}
        names = excluded | {name for ref in by_keda.keys() & self.left_out for name in (ref.name, by_keda[ref].name)}
        settings = {"include-resources": ",".join(sorted(f"{kind.lower()}s" for kind in kinds))}
        return settings | ({"exclude-deployments": ",".join([OWN_NAMES, *sorted(names)])} if names else {})


def _inherited_keys(pool: Pool) -> set[str]:
    """The labels that a pool made after this one would have too."""
    return {*pool.labels, *(each.key for each in pool.requirements)} - {*GROUP_LABELS}
