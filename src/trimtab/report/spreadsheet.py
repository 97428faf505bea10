"""Reports as CSV, in millicores and bytes."""

import csv
import io
from collections.abc import Iterable, Iterator

from trimtab.model.advice import Advice
from trimtab.model.sizes import Size
from trimtab.report.document import Report, WorkloadReport
from trimtab.report.page import printable

Cells = dict[str, object]

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(rows: Iterable[Cells]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for index, row in enumerate(rows):
        if index == 0:
            writer.writerow(row)
        writer.writerow(map(_inert, row.values()))
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value)


def workload_rows(report: Report) -> Iterator[Cells]:
    for workload in report.workloads:
        fit = workload.fit
        yield {
            **_identity(workload),
            "qos": workload.qos,
            **_size("pod", workload.pod),
            **_size("total", workload.total),
            **(
                {"pods_per_node": fit.pods_per_node, "limited_by": fit.limited_by, "min_nodes": fit.min_nodes}
                if fit
                else {}
            ),
        }


def container_rows(report: Report) -> Iterator[Cells]:
    for workload in report.workloads:
        for advice in workload.containers:
            yield {
                **_identity(workload),
                "container": advice.name,
                "status": advice.status.value,
                "basis": advice.basis,
                **_usage(advice),
                **_size("current", advice.current),
                **_size("recommended", advice.recommended or Size()),
                "reason": advice.reason,
            }


def _identity(workload: WorkloadReport) -> Cells:
    return {
        "namespace": workload.namespace,
        "kind": workload.kind,
        "workload": workload.name,
        "replicas": workload.replicas,
    }


def _size(prefix: str, size: Size) -> Cells:
    return {
        f"{prefix}_cpu_request_millis": size.requests.cpu_millis,
        f"{prefix}_cpu_limit_millis": size.limits.cpu_millis,
        f"{prefix}_memory_request_bytes": size.requests.memory_bytes,
        f"{prefix}_memory_limit_bytes": size.limits.memory_bytes,
    }


def _usage(advice: Advice) -> Cells:
    usage = advice.usage
    series = (("cpu", "millis", usage and usage.cpu_millis), ("memory", "bytes", usage and usage.memory_bytes))
    return {
        **{
            f"{resource}_{name}_{unit}": getattr(percentiles, name, None)
            for resource, unit, percentiles in series
            for name in ("p50", "p95", "p99", "peak")
        },
        **{name: getattr(usage, name, None) for name in ("coverage", "hours", "oom_kills", "throttled_hours")},
    }
