"""Joins the parts of `calc`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from msgspec.structs import replace

from trimtab.calc.fit import Allocatable, fit_findings
from trimtab.calc.mistakes import mistakes
from trimtab.calc.quotas import QuotaLine, quota_findings, quota_lines
from trimtab.model.cluster import Cluster
from trimtab.model.findings import Finding, Severity
from trimtab.model.rules import LimitRange, ResourceQuota, RuntimeClass
from trimtab.model.snapshot import Snapshot
from trimtab.model.workloads import Workload, find_workloads


@dataclass(frozen=True)
class NamespaceTotal:
    name: str
    workloads: Sequence[Workload]
    quotas: Sequence[QuotaLine]


@dataclass(frozen=True)
class Calculation:
    namespaces: Sequence[NamespaceTotal]
    findings: Sequence[Finding]


def calculate(snapshot: Snapshot, node: Allocatable) -> Calculation:
    cluster = snapshot.cluster
    namespaces = []
    findings: list[Finding] = []
    for name, group in groupby(snapshot.workloads, lambda workload: workload.namespace):
        workloads = list(group)
        shapes = [shape for workload in workloads for shape in workload.shapes]
        lines = [line for quota in cluster.within(name, ResourceQuota) for line in quota_lines(quota, shapes)]
        namespaces.append(NamespaceTotal(name, workloads, lines))
        findings += quota_findings(lines, workloads)
        for workload in workloads:
            findings += mistakes(workload, cluster)
            findings += fit_findings(workload, node) if node else ()
    located = [replace(each, location=cluster.locations.get(each.object)) for each in findings]
    return Calculation(namespaces, [*located, *_shadowed_mistakes(cluster)])


def _shadowed_mistakes(cluster: Cluster) -> Iterator[Finding]:
    for shadowed, location in cluster.shadowed:
        alone = Cluster(
            [shadowed, *cluster.within(shadowed.metadata.namespace, LimitRange), *cluster.all(RuntimeClass)]
        )
        for workload in find_workloads(alone):
            yield from (
                replace(each, location=location)
                for each in mistakes(workload, alone)
                if each.severity is not Severity.INFO
            )
