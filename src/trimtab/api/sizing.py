"""The commands that read usage."""

from pathlib import Path

from trimtab.api.history import load_with_usage
from trimtab.api.inputs import Inputs
from trimtab.calc.calculation import calculate
from trimtab.model.findings import Severity
from trimtab.model.snapshot import Snapshot
from trimtab.report.assembly import sizing_report, workload_report
from trimtab.report.document import Report
from trimtab.sizing.workload import size_workloads
from trimtab.sources.snapshot_file import check_destination, write_snapshot


def rightsize(inputs: Inputs) -> Report:
    return _report("rightsize", load_with_usage(inputs))


def scan(inputs: Inputs) -> Report:
    return _report("scan", load_with_usage(inputs))


def save_snapshot(inputs: Inputs, path: Path) -> Snapshot:
    check_destination(path)
    snapshot = load_with_usage(inputs)
    write_snapshot(snapshot, path)
    return snapshot


def _report(command: str, snapshot: Snapshot) -> Report:
    calculation = calculate(snapshot, {})
    sized = list(size_workloads(snapshot))
    findings = [finding for each in sized for finding in each.findings]
    if command == "scan":
        findings += (finding for finding in calculation.findings if finding.severity is not Severity.INFO)
    workloads = (workload_report(each.workload, each.containers) for each in sized)
    return sizing_report(command, snapshot, calculation, workloads, findings)
