"""The page of `calc`."""

from collections.abc import Iterator

from trimtab.model.quantity import CPU, MEMORY
from trimtab.model.sizes import Size
from trimtab.model.words import counted, listed
from trimtab.report.document import NodeFit, Report, WorkloadReport
from trimtab.report.page import Column, Heading, Paragraph, Part, Row, Table
from trimtab.report.phrases import NOTHING, amount, finding_parts, nothing_found

_NO_LIMIT = "no limit"


def calc_page(report: Report) -> Iterator[Part]:
    if report.workloads:
        yield Paragraph(f"{counted(len(report.workloads), 'workload')}, from {report.source}.")
        yield from _workloads(report)
        yield from _namespaces(report)
    else:
        yield nothing_found(report.source)
    if report.fit:
        yield from _fit(report, report.fit)
    yield from finding_parts(report.findings, most_alike=20)


def _size_cells(size: Size) -> list[str]:
    requests = [amount(resource, size.requests[resource]) for resource in (CPU, MEMORY)]
    return requests + [amount(resource, size.limits[resource], _NO_LIMIT) for resource in (CPU, MEMORY)]


def _numbers(*titles: str) -> list[Column]:
    return [Column(title, numeric=True) for title in titles]


def _name(workload: WorkloadReport) -> str:
    return f"{workload.namespace}/{workload.name}"


def _workloads(report: Report) -> Iterator[Part]:
    sizes = _numbers("CPU", "Memory", "CPU limit", "Mem limit")
    has_others = any(each.other_requests for each in report.workloads)
    yield Heading("Each pod requests")
    yield Table(
        [
            Column("Workload"),
            Column("Kind", expendable=2),
            Column("QoS"),
            *sizes,
            *([Column("Also", expendable=1)] if has_others else []),
        ],
        [
            Row([_name(each), each.kind, each.qos, *_size_cells(each.pod), *([_others(each)] if has_others else [])])
            for each in report.workloads
        ],
    )
    yield Heading("All replicas request")
    yield Table(
        [Column("Workload"), *_numbers("Replicas"), *sizes],
        [
            Row([_name(each), "per node" if each.per_node else str(each.replicas), *_size_cells(each.total)])
            for each in report.workloads
        ],
    )


def _others(workload: WorkloadReport) -> str:
    return ", ".join(f"{resource} {amount(resource, value)}" for resource, value in workload.other_requests.items())


def _namespaces(report: Report) -> Iterator[Part]:
    yield Heading("Each namespace requests")
    yield Table(
        [Column("Namespace"), *_numbers("Pods", "CPU", "Memory", "CPU limit", "Mem limit")],
        [Row([each.name, str(each.pods), *_size_cells(each.total)]) for each in report.namespaces],
    )
    rows = []
    for namespace in report.namespaces:
        for quota in namespace.quotas:
            resource = quota.resource.removeprefix("requests.").removeprefix("limits.")
            share = f"{quota.used / quota.hard:.0%}" if quota.hard else NOTHING
            cells = [
                f"{namespace.name}/{quota.name}",
                quota.resource,
                amount(resource, quota.used),
                amount(resource, quota.hard),
                share,
            ]
            rows.append(Row(cells, "bad" if quota.used > quota.hard else "plain"))
    if rows:
        yield Heading("Against ResourceQuotas")
        yield Table([Column("Quota"), Column("Resource"), *_numbers("Needed", "Allowed", "Share")], rows)


def _fit(report: Report, fit: NodeFit) -> Iterator[Part]:
    offers = [
        f"{amount(name, value)} {label}"
        for name, label in ((CPU, "CPU"), (MEMORY, "of memory"))
        if (value := fit.allocatable[name])
    ]
    yield Heading(f"On a node with {listed(offers + ([counted(fit.pods, 'pod')] if fit.pods else []))}")
    rows = [
        Row(
            [
                _name(each),
                _count(own.pods_per_node, "any"),
                own.limited_by or NOTHING,
                _count(own.min_nodes, "never fits"),
            ]
        )
        for each in report.workloads
        if (own := each.fit)
    ]
    yield Table([Column("Workload"), *_numbers("Pods per node"), Column("Limited by"), *_numbers("Fewest nodes")], rows)
    if fit.min_nodes is None:
        yield Paragraph(f"No number of such nodes is enough: a pod needs more {fit.limited_by} than one has.", "bad")
    else:
        limit = f", limited by {fit.limited_by}" if fit.limited_by else ""
        caveat = "That is a lower bound: it leaves out DaemonSets, placement rules and imperfect packing."
        yield Paragraph(f"All replicas need at least {counted(fit.min_nodes, 'node')}{limit}. {caveat}")


def _count(value: int | None, otherwise: str) -> str:
    return otherwise if value is None else str(value)
