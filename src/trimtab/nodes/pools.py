"""Karpenter's NodePools, or else the cluster's node groups read as if they were."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trimtab.model.cluster import Cluster
from trimtab.model.findings import Ref
from trimtab.model.machines import HOSTNAME, INSTANCE_TYPE, Disruption, Node, NodeBudget, NodePool, NodePoolSpec
from trimtab.model.placement import Taint
from trimtab.model.selectors import Requirement
from trimtab.pricing.labels import AUTO_MODE, CAPACITY_TYPE, COMPUTE_TYPE, NODE_POOL, is_about_the_machine, label

NODE_GROUP = "NodeGroup"

GROUP_LABELS = (
    NODE_POOL,
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
)
_CONTROL_PLANE_LABELS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_PROVIDER_PREFIXES = ("eks.amazonaws.com/", "karpenter.", "kubernetes.azure.com/")
_PASSING_TAINTS = ("node.kubernetes.io/", "karpenter.sh/", "ToBeDeleted", "DeletionCandidate")


@dataclass(frozen=True, eq=False)
class Pool:
    ref: Ref
    spec: NodePoolSpec
    requirements: tuple[Requirement, ...]
    labels: Mapping[str, str]
    """Those that every node of it gets, whatever its type and zone."""
    taints: tuple[Taint, ...]
    nodes: Sequence[Node]

    @property
    def name(self) -> str:
        return self.ref.name

    @property
    def is_what_if(self) -> bool:
        return self.ref.kind == NODE_GROUP

    @property
    def is_auto_mode(self) -> bool:
        return self.labels.get(COMPUTE_TYPE) == "auto"


def find_pools(cluster: Cluster) -> list[Pool]:
    """In the order that Karpenter tries them: by weight, and then by name, backwards."""
    nodes = cluster.all(Node)
    pools = [
        _of_karpenter(pool, [node for node in nodes if node.metadata.labels.get(NODE_POOL) == pool.metadata.name])
        for pool in cluster.all(NodePool)
    ]
    if not pools:
        groups: dict[str, list[Node]] = defaultdict(list)
        for node in filter(_could_be_removed, nodes):
            names = (node.metadata.labels.get(key) for key in GROUP_LABELS)
            groups[next(filter(None, names), label(node.metadata.labels, INSTANCE_TYPE) or "ungrouped")].append(node)
        pools = [_of_group(name, members) for name, members in groups.items()]
    return sorted(pools, key=lambda pool: (pool.spec.weight, pool.name), reverse=True)


def _could_be_removed(node: Node) -> bool:
    labels = node.metadata.labels
    return labels.get(COMPUTE_TYPE) != "fargate" and not any(key in labels for key in _CONTROL_PLANE_LABELS)


def _shared_labels(nodes: Sequence[Node]) -> dict[str, str]:
    shared = set.intersection(*(set(node.metadata.labels.items()) for node in nodes)) if nodes else set()
    return {
        key: value
        for key, value in shared
        if key not in (HOSTNAME, CAPACITY_TYPE) and "zone" not in key and not is_about_the_machine(key)
    }


def _of_karpenter(pool: NodePool, nodes: list[Node]) -> Pool:
    claim = pool.spec.template.spec
    labels = {key: value for key, value in _shared_labels(nodes).items() if key.startswith(_PROVIDER_PREFIXES)}
    if claim.node_class_ref.group == "eks.amazonaws.com" or any(
        each.key.startswith(AUTO_MODE) for each in claim.requirements
    ):
        labels[COMPUTE_TYPE] = "auto"
    labels |= {**pool.spec.template.metadata.labels, NODE_POOL: pool.metadata.name}
    return Pool(pool.ref, pool.spec, claim.requirements, labels, claim.taints, nodes)


def _of_group(name: str, nodes: list[Node]) -> Pool:
    types = sorted({label(node.metadata.labels, INSTANCE_TYPE) or "" for node in nodes})
    taints = tuple(taint for taint in nodes[0].spec.taints if not taint.key.startswith(_PASSING_TAINTS))
    spec = NodePoolSpec(disruption=Disruption(budgets=(NodeBudget("100%"),)))
    return Pool(
        Ref(NODE_GROUP, None, name),
        spec,
        (Requirement(INSTANCE_TYPE, "In", tuple(types)),),
        _shared_labels(nodes),
        taints,
        nodes,
    )
