"""The `scan` command."""

from trimtab.api.history import load_with_usage
from trimtab.api.inputs import Inputs
from trimtab.api.nodes import world_of
from trimtab.api.policy import policies_of
from trimtab.api.prices import rates_of
from trimtab.calc.calculation import calculate
from trimtab.model.findings import Severity
from trimtab.model.machines import Node
from trimtab.plan.analysis import Analyst, NodeAnalysis
from trimtab.plan.footprints import Footprints
from trimtab.report.assembly import sizing_report, with_nodes
from trimtab.report.document import Report
from trimtab.sizing.cluster import size_cluster


def scan(inputs: Inputs) -> Report:
    snapshot = load_with_usage(inputs)
    policies, findings = policies_of(snapshot, inputs)
    rates, footprints = rates_of(snapshot.cluster, inputs), Footprints(snapshot.workloads)
    has_nodes, history = bool(snapshot.cluster.all(Node)), snapshot.history
    sizes = size_cluster(snapshot, policies, footprints.watching(history) if history and has_nodes else history)
    analysis = (
        Analyst(world_of(snapshot, inputs, rates), footprints).for_scan(sizes.workloads)
        if has_nodes
        else NodeAnalysis()
    )
    calculation = calculate(snapshot, {})
    findings += (finding for finding in calculation.findings if finding.severity is not Severity.INFO)
    return with_nodes(
        sizing_report("scan", snapshot, sizes, findings + analysis.findings, calculation.namespaces), analysis
    )
