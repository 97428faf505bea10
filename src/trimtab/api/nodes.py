"""The `nodes` command."""

from msgspec.structs import replace

from trimtab.api.history import load_with_usage
from trimtab.api.inputs import Inputs
from trimtab.api.prices import rates_of
from trimtab.model.snapshot import Snapshot
from trimtab.nodes.world import Settings
from trimtab.plan.analysis import Analyst
from trimtab.plan.footprints import Footprints
from trimtab.pricing.rates import Rates
from trimtab.report.assembly import base_report, with_nodes, workload_report
from trimtab.report.document import Report


def analyst_of(snapshot: Snapshot, inputs: Inputs, rates: Rates, footprints: Footprints) -> Analyst:
    costs = inputs.costs
    return Analyst(snapshot, rates, Settings(costs.spot_to_spot, costs.ignore_preferences, costs.allow), footprints)


def nodes(inputs: Inputs, name: str | None = None, repack: bool = False) -> Report:
    snapshot = load_with_usage(inputs, usage_is_optional=True)
    rates, footprints = rates_of(snapshot.cluster, inputs), Footprints(snapshot.workloads)
    for namespace in dict.fromkeys(workload.namespace for workload in snapshot.workloads):
        if snapshot.history:
            footprints.add(namespace, snapshot.history.read(namespace))
    analysis = analyst_of(snapshot, inputs, rates, footprints).for_nodes(name, repack)
    workloads = [
        replace(workload_report(each), checklist=analysis.checklists.get(each.ref))
        for each in snapshot.workloads
        if not name
    ]
    return with_nodes(base_report("node" if name else "nodes", snapshot, workloads, analysis.findings), analysis)
