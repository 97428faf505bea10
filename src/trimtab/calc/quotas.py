"""A namespace's pods against its ResourceQuotas, counted as the quota admission plugin counts them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from trimtab.model.findings import Finding, Severity
from trimtab.model.pods import PodSpec
from trimtab.model.quantity import CPU_AND_MEMORY, Millis, spell_millis
from trimtab.model.rules import ResourceQuota, Scope
from trimtab.model.selectors import Requirement
from trimtab.model.totals import add, declared_limits, has_pod_level_resources, qos_class
from trimtab.model.words import listed
from trimtab.model.workloads import Shape, Workload

_POD_COUNTS = ("pods", "count/pods")


class QuotaLine(NamedTuple):
    """One entry of a quota's `hard`, in thousandths."""

    quota: ResourceQuota
    entry: str
    used: int
    hard: int

    @property
    def resource(self) -> str:
        return self.entry.removeprefix("requests.").removeprefix("limits.")


def quota_lines(quota: ResourceQuota, shapes: Iterable[Shape]) -> list[QuotaLine]:
    used: Millis = {}
    for shape in shapes:
        if covers(quota, shape.spec):
            add(used, _charge(shape), shape.pods)
    hard = quota.spec.hard
    return [
        QuotaLine(quota, entry, used.get(entry, 0), hard[entry].millis)
        for entry in sorted(hard)
        if _is_about_pods(entry)
    ]


def _charge(shape: Shape) -> Millis:
    return {
        **dict.fromkeys(_POD_COUNTS, 1000),
        **shape.requests,
        **{f"requests.{resource}": amount for resource, amount in shape.requests.items()},
        **{f"limits.{resource}": amount for resource, amount in declared_limits(shape.spec).items()},
    }


def _is_about_pods(entry: str) -> bool:
    resource = entry.removeprefix("requests.").removeprefix("limits.")
    is_extended = entry.startswith("requests.") and "/" in entry
    return (
        is_extended
        or resource in (*_POD_COUNTS, *CPU_AND_MEMORY, "ephemeral-storage")
        or resource.startswith("hugepages-")
    )


def covers(quota: ResourceQuota, spec: PodSpec) -> bool:
    scopes = (*map(Scope, quota.spec.scopes), *quota.spec.scope_selector.match_expressions)
    return all(_in_scope(scope, spec) for scope in scopes)


def _in_scope(scope: Scope, spec: PodSpec) -> bool:
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return (qos_class(spec) == "BestEffort") == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            labels = {"class": spec.priority_class_name} if spec.priority_class_name else {}
            return Requirement("class", scope.operator, scope.values).matches(labels)
        case "CrossNamespacePodAffinity":
            terms = spec.affinity.pod_terms if spec.affinity else []
            return any(term.namespaces or term.namespace_selector is not None for term in terms)
    return False


def quota_findings(lines: Sequence[QuotaLine], workloads: Sequence[Workload]) -> Iterator[Finding]:
    steady = [shape for each in workloads if each.ref.kind != "CronJob" or each.active_pods for shape in each.shapes]
    for line in lines:
        if line.used > line.hard:
            used, hard = (spell_millis(line.resource, amount) for amount in (line.used, line.hard))
            message = f"All replicas together need {used} of {line.entry}, and the quota allows {hard}."
            fix = "Raise the quota, or lower the sizes or replicas: pods past it are never created."
            if all(each.used <= each.hard for each in quota_lines(line.quota, steady) if each.entry == line.entry):
                message = (
                    f"If all CronJobs ran at once, it would need {used} of {line.entry}, and the quota allows {hard}."
                )
                yield Finding("quota-tight", Severity.INFO, line.quota.ref, message, "Keep their schedules apart.")
            else:
                yield Finding("quota-exceeded", Severity.ERROR, line.quota.ref, message, fix)
    for workload in workloads:
        spec = workload.template
        if spec and (unstated := unstated_entries(lines, spec)):
            names, entries = (listed(dict.fromkeys(each)) for each in zip(*unstated, strict=True))
            message = (
                f"ResourceQuota {names} counts {entries}, so it refuses pods in which a container leaves that unset."
            )
            fix = "Set it on every container, init containers too, or add a LimitRange with a default."
            yield Finding("quota-needs-value", Severity.ERROR, workload.ref, message, fix)


def unstated_entries(lines: Iterable[QuotaLine], spec: PodSpec) -> list[tuple[str, str]]:
    """Each quota and entry that would refuse the pod for not stating a value."""
    return [
        (line.quota.ref.name, line.entry) for line in lines if covers(line.quota, spec) and _is_unstated(line, spec)
    ]


def _is_unstated(line: QuotaLine, spec: PodSpec) -> bool:
    if line.resource not in CPU_AND_MEMORY or has_pod_level_resources(spec):
        return False
    blocks = (container.resources for container in spec.all_containers)
    return any(
        line.resource not in (block.limits if line.entry.startswith("limits.") else block.requests) for block in blocks
    )
