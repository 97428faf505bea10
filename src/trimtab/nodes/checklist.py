"""Five conditions for each workload, which need no nodes and so can be checked on a pull request."""

from collections import defaultdict
from collections.abc import Iterator

from trimtab.model.findings import Ref
from trimtab.model.node_results import Condition, ConditionName, Reason
from trimtab.nodes.obstacles import constraint_reason
from trimtab.nodes.world import World
from trimtab.scheduling.constraints import SOFT
from trimtab.scheduling.pods import Constraint, Traits

_CONDITION_OF: dict[str, ConditionName] = {
    "pdb-blocks": "disruption-budget",
    "pdb-overlap": "disruption-budget",
    "anti-affinity": "anti-affinity",
    "topology-spread": "topology-spread",
    "local-storage": "storage",
    "pinned-to-node": "node-pin",
}


def workload_reasons(world: World) -> dict[Ref, list[Reason]]:
    """What about each workload can hold a node or be hurt by its removal. DaemonSets hold one only by a gate."""
    found: dict[Ref, dict[Reason, None]] = defaultdict(dict)
    seen: set[Traits] = set()
    for pod, workload, _ in world.model.residents:
        found[workload.ref] |= dict.fromkeys(each for each in world.gates.of_pod.get(pod.name, ()) if each.lasting)
        if pod.traits not in seen and not pod.traits.follows_node:
            seen.add(pod.traits)
            found[workload.ref] |= dict.fromkeys(
                _floors(pod.traits, workload.most_pods > 1 and (workload.replicas > 1 or bool(workload.autoscaler)))
            )
    return {ref: list(reasons) for ref, reasons in found.items()}


def _floors(traits: Traits, has_replicas: bool) -> Iterator[Reason]:
    for each in traits.constraints:
        if each.code == "pinned-to-node" or (has_replicas and _keeps_replicas_on_separate_nodes(each)):
            yield constraint_reason(each, traits.owner)


def _keeps_replicas_on_separate_nodes(constraint: Constraint) -> bool:
    is_by_node = constraint.tally is not None and constraint.tally.domains.is_per_node
    return (
        is_by_node
        and constraint.selects_itself
        and constraint.kind != "together"
        and constraint.code in (*_CONDITION_OF, SOFT)
    )


def checklist(reasons: list[Reason]) -> list[Condition]:
    """A preference passes its condition, though Karpenter may still keep a node for it."""
    by_name = {
        name: [each for each in reasons if _CONDITION_OF.get(each.code) == name] for name in _CONDITION_OF.values()
    }
    return [Condition(name, not own, own) for name, own in by_name.items()]
