"""PodDisruptionBudgets, as the disruption controller and the eviction API count them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trimtab.model.cluster import Cluster
from trimtab.model.controllers import scaled_count
from trimtab.model.node_results import Reason
from trimtab.model.placement import Taint
from trimtab.model.pods import condition_status
from trimtab.model.rules import PodDisruptionBudget
from trimtab.model.words import listed
from trimtab.scheduling.model import Resident
from trimtab.scheduling.pods import Traits

_DISRUPTED = Taint("karpenter.sh/disrupted", "NoSchedule")
_WITHOUT_SCALE = ("DaemonSet", "Job", "CronJob", "JobGroup", "StaticPod")


def is_ready(resident: Resident) -> bool:
    """A pod modelled from a template, or written by hand without conditions, is taken as ready."""
    status = resident.source.status if resident.source else None
    ready = status and condition_status(status.conditions, "Ready")
    return ready == "True" if ready else not status or status.phase != "Pending"


@dataclass(eq=False)
class Budget:
    stored: PodDisruptionBudget
    pods: list[Resident] = field(default_factory=list)

    @property
    def expected(self) -> int:
        spec = self.stored.spec
        if spec.max_unavailable is None and isinstance(spec.min_available, int):
            return len(self.pods)
        workloads = {each.workload.ref: each.workload for each in self.pods if each.workload.ref.kind != "Pod"}.values()
        if (spec.max_unavailable is None and spec.min_available is None) or any(
            each.ref.kind in _WITHOUT_SCALE for each in workloads
        ):
            return 0
        return sum(each.replicas for each in workloads)

    @property
    def desired(self) -> int:
        spec, expected = self.stored.spec, self.expected
        if spec.max_unavailable is not None:
            return max(0, expected - scaled_count(spec.max_unavailable, expected))
        return scaled_count(spec.min_available or 0, expected)

    @property
    def computed_allowance(self) -> int:
        return max(0, sum(map(is_ready, self.pods)) - self.desired) if self.expected else 0

    @property
    def allowance(self) -> int:
        """`kubectl create --dry-run` writes a status of zeros, which no controller did."""
        status = self.stored.status
        return (
            status.disruptions_allowed
            if status.disruptions_allowed is not None and status.expected_pods
            else self.computed_allowance
        )

    def reason(self) -> Reason | None:
        if self.allowance:
            return None
        spec, expected, desired = self.stored.spec, self.expected, self.desired
        is_lasting = expected <= desired
        workloads = listed(dict.fromkeys(str(each.workload.ref) for each in self.pods), 2)
        fix = "Set maxUnavailable: 1."
        if not is_lasting:
            cause, fix = (
                f"it needs {desired} ready, and some of {expected} are not",
                "Mend the pods that are not ready.",
            )
        elif not expected:
            cause, fix = "its pods have no replica count for it to work from", "Give it a whole number as minAvailable."
        elif spec.max_unavailable is not None:
            cause = f"maxUnavailable is {spec.max_unavailable}"
        else:
            rounding = f" rounds up to {desired}" if isinstance(spec.min_available, str) else ""
            cause = f"minAvailable {spec.min_available} of {expected}{rounding}"
        if is_lasting and expected == 1:
            fix = "Run a second replica and set maxUnavailable: 1. With one, that means downtime at each move."
        message = f'{workloads}: budget "{self.stored.metadata.name}" allows 0 evictions ({cause}).'
        return Reason("pdb-blocks", "blocks", self.stored.ref, message, fix, is_lasting)


class Budgets:
    def __init__(self, cluster: Cluster, residents: Sequence[Resident]) -> None:
        self.all = [Budget(each) for each in cluster.all(PodDisruptionBudget)]
        self._by_label: dict[object, list[Budget]] = defaultdict(list)
        for budget in self.all:
            if (selector := budget.stored.spec.selector) is not None:
                keys = [(budget.stored.metadata.namespace, pair) for pair in selector.match_labels.items() or [None]]
                self._by_label[min(keys, key=lambda key: len(self._by_label.get(key, ())))].append(budget)
        self._covering: dict[Traits, list[Budget]] = {}
        for resident in residents if self.all else ():
            for budget in self.covering(resident):
                budget.pods.append(resident)
        self._reasons = {budget: budget.reason() for budget in self.all if budget.pods}

    def covering(self, resident: Resident) -> list[Budget]:
        traits = resident.pod.traits
        if traits not in self._covering:
            candidates = (
                budget
                for pair in (*traits.labels.items(), None)
                for budget in self._by_label.get((traits.owner.namespace, pair), ())
            )
            self._covering[traits] = [
                each
                for each in candidates
                if each.stored.spec.selector and each.stored.spec.selector.matches(traits.labels)
            ]
        return self._covering[traits]

    def reasons(self, resident: Resident) -> Iterator[Reason]:
        covering = self.covering(resident) if self.all else []
        spec = resident.source.spec if resident.source else resident.workload.shapes[0].spec
        # Karpenter does not evict a static pod, or one that tolerates its taint.
        if (
            not covering
            or resident.workload.ref.kind == "StaticPod"
            or any(each.tolerates(_DISRUPTED) for each in spec.tolerations)
        ):
            return
        if len(covering) > 1:  # The eviction API refuses a pod with two budgets, whatever they allow.
            names = listed(f'"{each.stored.metadata.name}"' for each in covering)
            message = f"{resident.workload.ref}: the budgets {names} all cover its pods, so no eviction is allowed."
            yield Reason(
                "pdb-overlap",
                "blocks",
                resident.workload.ref,
                message,
                "Narrow their selectors so that one covers each pod.",
            )
        elif covering[0].stored.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" and not is_ready(resident):
            return
        yield from filter(None, (self._reasons.get(budget) for budget in covering))
