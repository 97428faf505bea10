"""The pages and rows of the `policy` commands."""

from collections.abc import Iterator
from typing import Any

from trimtab.model.findings import Severity
from trimtab.model.words import counted
from trimtab.report.document import PolicyReport, Report, WorkloadReport
from trimtab.report.page import Column, Heading, Item, Paragraph, Part, Row, Table
from trimtab.report.phrases import NOTHING, finding_parts, nothing_found
from trimtab.report.spreadsheet import Sheet


def _cells(policy: PolicyReport) -> list[str]:
    spec = policy.manifest["spec"]

    def formula(tuning: dict[str, Any] | None) -> str:
        if tuning is None:
            return NOTHING
        extras = [f"{tuning['bufferPercentage']}%"] * bool(tuning["bufferPercentage"])
        extras += [f"~{tuning['headroom']}"] * (str(tuning.get("headroom", 0)) != "0")
        return " + ".join([tuning["optimizationStrategy"], *extras])

    priority = "built-in" if policy.built_in else str(spec["priority"])
    memory = spec["memory"]
    limit = memory.get("limit", memory | {"optimizationStrategy": "max", "headroom": 0})
    return [
        policy.name,
        priority,
        str(policy.workloads),
        spec["lookbackPeriod"],
        formula(spec["cpu"]),
        formula(memory),
        formula(limit),
    ]


_TITLES = ("Policy", "Priority", "Workloads", "Lookback", "CPU request", "Memory request", "Memory limit")


def list_page(report: Report) -> Iterator[Part]:
    columns = [Column(title, numeric=title == "Workloads", expendable=title == "Lookback") for title in _TITLES]
    yield Table(columns, [Row(_cells(policy)) for policy in report.policies or ()])
    yield Paragraph("~ is the headroom at 1 core or 1Gi. It grows as the square root of the size.", "quiet")
    yield from finding_parts(report.findings)


def list_sheet(report: Report) -> Sheet:
    return Sheet([title.lower().replace(" ", "_") for title in _TITLES], map(_cells, report.policies or ()))


def check_page(report: Report) -> Iterator[Part]:
    errors = [finding for finding in report.findings if finding.severity is Severity.ERROR]
    names = {policy.name for policy in report.policies or () if not policy.built_in} | {
        each.object.name for each in errors
    }
    policies = "1 policy" if len(names) == 1 else f"{len(names)} policies"
    checked = f"Checked {policies} against {counted(len(report.workloads), 'workload')}"
    yield Paragraph(f"{checked}: {counted(len(errors), 'error')}.", "bad" if errors else "good")
    yield from finding_parts(report.findings)


def check_sheet(report: Report) -> Sheet:
    rows = ([each.severity.value, each.code, str(each.object), each.message, each.fix] for each in report.findings)
    return Sheet(["severity", "code", "object", "message", "fix"], rows)


def _verdict(workload: WorkloadReport) -> str:
    why = workload.choice.why if workload.choice else ""
    return f"{workload.policy or 'unmanaged'}: {why}."


def explain_page(report: Report) -> Iterator[Part]:
    yield Heading("The policy of each workload") if report.workloads else nothing_found(report.source)
    for workload in report.workloads:
        losers = workload.choice.losers if workload.choice else []
        lines = [f"Not {each.policy} (priority {each.priority}): {each.why}." for each in losers]
        yield Item(
            f"{workload.namespace}/{workload.name}",
            _verdict(workload),
            lines,
            "plain" if workload.policy else "caution",
        )
    yield from finding_parts(report.findings)


def explain_sheet(report: Report) -> Sheet:
    rows = (
        [each.namespace, each.kind, each.name, each.policy, each.matched_by, each.choice and each.choice.why]
        for each in report.workloads
    )
    return Sheet(["namespace", "kind", "workload", "policy", "matched_by", "why"], rows)
