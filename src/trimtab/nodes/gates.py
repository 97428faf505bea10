"""Everything that stops Karpenter from even trying to remove a node, and what would be at risk if it did."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from trimtab.model import machines
from trimtab.model.clock import describe_time, parse_duration, seconds_of
from trimtab.model.findings import Ref
from trimtab.model.node_results import Reason
from trimtab.model.pods import condition_status
from trimtab.model.snapshot import Snapshot
from trimtab.nodes.budgets import Budgets
from trimtab.nodes.disruption import pool_reasons
from trimtab.nodes.pools import Pool
from trimtab.pricing.labels import NODE_POOL, RESERVED, capacity_type
from trimtab.scheduling.fleet import Node
from trimtab.scheduling.model import Model, Resident
from trimtab.scheduling.pods import Cause

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def lasting_causes(reasons: Sequence[Reason]) -> tuple[Cause, ...]:
    return tuple((each.code, each.owner) for each in reasons if each.lasting and each.effect == "blocks")


class Gates:
    def __init__(self, snapshot: Snapshot, model: Model, pool_of_row: Sequence[Pool | None]) -> None:
        self._snapshot, self._pool_of_row = snapshot, pool_of_row
        self.budgets = Budgets(snapshot.cluster, model.residents)
        self._claims = {claim.status.node_name: claim for claim in snapshot.cluster.all(machines.NodeClaim)}
        self._of_pool = cache(lambda pool, is_empty: list(pool_reasons(pool, is_empty, snapshot.at)))
        self.of_pod: dict[str, list[Reason]] = {}
        for resident in model.residents:
            if reasons := list(self._pod_reasons(resident)):
                self.of_pod[resident.pod.name] = reasons
                resident.pod.holds = model.spares[resident.workload.ref].holds = lasting_causes(reasons)
        rows = {host.name: row for row, host in enumerate(model.hosts.rows) if host.name}
        self._of_node: Mapping[str, list[Reason]] = {
            node.metadata.name: list(self._node_reasons(node, pool_of_row[rows[node.metadata.name]]))
            for node in snapshot.cluster.all(machines.Node)
        }

    def reasons(self, node: Node) -> list[Reason]:
        pods = (reason for pod in node.pods for reason in self.of_pod.get(pod.name, ()))
        return list(dict.fromkeys((*self._own_reasons(node), *pods)))

    def holds(self, node: Node) -> set[Cause]:
        """What blocks it for good. It works for planned nodes and pods too."""
        return {*lasting_causes(self._own_reasons(node)), *(cause for pod in node.pods for cause in pod.holds)}

    def _own_reasons(self, node: Node) -> list[Reason]:
        pool, is_empty = self._pool_of_row[node.row], all(pod.traits.follows_node for pod in node.pods)
        return [*self._of_node.get(node.name, ()), *(self._of_pool(pool, is_empty) if pool else ())]

    def _node_reasons(self, node: machines.Node, pool: Pool | None) -> Iterator[Reason]:
        ref, labels, claim = node.ref, node.metadata.labels, self._claims.get(node.metadata.name)
        if pool is None and NODE_POOL in labels:
            yield Reason(
                "pool-missing",
                "blocks",
                ref,
                f'Its NodePool "{labels[NODE_POOL]}" does not exist.',
                "Create the pool, or drain the node.",
            )
        elif pool is None or (self._claims and claim is None and not pool.is_what_if):
            yield Reason(
                "not-managed",
                "blocks",
                ref,
                "Karpenter does not manage it.",
                "Scale its own group down, if it has one.",
            )
        if node.metadata.annotations.get(DO_NOT_DISRUPT) == "true":
            yield Reason(
                "do-not-disrupt", "blocks", ref, f"The node is annotated {DO_NOT_DISRUPT}.", "Remove the annotation."
            )
        if capacity_type(labels) == RESERVED:
            message = "It runs on a capacity reservation, which is billed whether or not it is used."
            yield Reason("reserved", "price", ref, message, "Fill it first, or cancel the reservation.")
        if not self._snapshot.cluster.sees("PodDisruptionBudget"):
            message = "PodDisruptionBudgets could not be listed, and one may block it."
            yield Reason(
                "pdbs-unseen", "blocks", Ref("Kind", None, "PodDisruptionBudget"), message, "Grant `list` on them."
            )
        conditions = claim.status.conditions if claim else ()
        is_starting = "karpenter.sh/registered" in labels and labels.get("karpenter.sh/initialized") != "true"
        if node.metadata.deletion_timestamp or any(taint.key == "karpenter.sh/disrupted" for taint in node.spec.taints):
            yield Reason("node-leaving", "blocks", ref, "It is already being removed.", "Wait.", lasting=False)
        elif is_starting or condition_status(conditions, "Initialized") in ("False", "Unknown"):
            yield Reason(
                "not-initialized",
                "blocks",
                ref,
                "It has not finished starting.",
                "Wait, or check its start-up taints.",
                lasting=False,
            )
        elif (
            conditions
            and pool
            and pool.spec.disruption.consolidate_after not in ("", "0s", "Never")
            and condition_status(conditions, "Consolidatable") != "True"
        ):
            message = f"A pod came or went on it within consolidateAfter ({pool.spec.disruption.consolidate_after})."
            fix = "Wait. A frequent CronJob can reset that clock for ever; then shorten consolidateAfter."
            yield Reason("consolidate-after", "blocks", pool.ref, message, fix, lasting=False)

    def _pod_reasons(self, resident: Resident) -> Iterator[Reason]:
        yield from self.budgets.reasons(resident)
        yield from self._protection(resident)
        traits = resident.pod.traits
        owner = traits.owner
        if traits.local_storage:
            message = (
                f"{owner}: Karpenter would evict it although its {traits.local_storage} is on the node's own disk."
            )
            fix = f"Use network storage, or annotate the pod {DO_NOT_DISRUPT} to keep its data."
            yield Reason("local-storage", "risk", owner, message, fix)
        if traits.named_node and not traits.follows_node:
            message = (
                f"{owner}: its template names the node {traits.named_node}, so it cannot run once that node is gone."
            )
            yield Reason("pinned-to-node", "risk", owner, message, "Remove nodeName from the template.")
        if traits.is_bare:
            message = f"{owner}: Karpenter would evict it, and nothing would recreate it."
            yield Reason("bare-pod", "risk", owner, message, "Give it a controller, or delete it if it is not needed.")
        if traits.unmodelled and not traits.follows_node:
            yield Reason(
                "not-modelled",
                "floor",
                owner,
                f"{owner} is kept where it is, because {traits.unmodelled}.",
                "Judge its node by hand.",
            )

    def _protection(self, resident: Resident) -> Iterator[Reason]:
        pod, workload = resident.source, resident.workload
        value = (pod.metadata if pod else workload.pod_metadata).annotations.get(DO_NOT_DISRUPT)
        if value == "true":
            fix = "Remove the annotation, or give it a duration, if an eviction does it no harm."
            message = f"{workload.ref}: its pods are annotated {DO_NOT_DISRUPT}."
            yield Reason(
                "do-not-disrupt",
                "blocks",
                workload.ref,
                message,
                fix,
                lasting=not workload.runs_to_completion or workload.ref.kind == "Pod",
            )
        elif value and (seconds := _go_duration(value)):
            end = (seconds_of(pod.status.start_time if pod else None) or self._snapshot.at) + seconds
            if end > self._snapshot.at:
                message = f"{workload.ref}: {DO_NOT_DISRUPT} protects a pod until {describe_time(end)}."
                yield Reason("do-not-disrupt", "blocks", workload.ref, message, "Wait.", lasting=False)


def _go_duration(text: str) -> int:
    """Karpenter ignores any other value, such as `True` or `1d`."""
    try:
        return 0 if "d" in text or "w" in text else parse_duration(text)
    except ValueError:
        return 0
