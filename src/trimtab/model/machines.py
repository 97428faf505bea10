"""Nodes, and the Karpenter pools that make them."""

from trimtab.model.meta import KubeObject, Metadata
from trimtab.model.placement import Taint
from trimtab.model.pods import Condition
from trimtab.model.quantity import Quantities
from trimtab.model.record import Fields
from trimtab.model.selectors import Requirement

HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ZONE = "topology.kubernetes.io/zone"


class NodeSpec(Fields, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Fields, frozen=True):
    capacity: Quantities = {}
    allocatable: Quantities = {}
    conditions: tuple[Condition, ...] = ()


class Node(KubeObject, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def instance_type(self) -> str | None:
        return self.metadata.labels.get(INSTANCE_TYPE)


class NodeClassRef(Fields, frozen=True):
    group: str = ""
    api_version: str = ""
    kind: str = ""
    name: str = ""


class NodeClaimSpec(Fields, frozen=True):
    requirements: tuple[Requirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    node_class_ref: NodeClassRef = NodeClassRef()
    expire_after: str = ""


class NodeClaimTemplate(Fields, frozen=True):
    metadata: Metadata = Metadata()
    spec: NodeClaimSpec = NodeClaimSpec()


class NodeBudget(Fields, frozen=True):
    nodes: int | str = "10%"
    reasons: tuple[str, ...] = ()
    schedule: str = ""
    duration: str = ""


class Disruption(Fields, frozen=True):
    consolidation_policy: str = ""
    consolidate_after: str = ""
    budgets: tuple[NodeBudget, ...] = ()


class NodePoolSpec(Fields, frozen=True):
    template: NodeClaimTemplate = NodeClaimTemplate()
    disruption: Disruption = Disruption()
    limits: Quantities = {}
    weight: int = 0
    replicas: int | None = None


class NodePool(KubeObject, frozen=True):
    spec: NodePoolSpec = NodePoolSpec()


class NodeClaimStatus(Fields, frozen=True):
    node_name: str = ""
    conditions: tuple[Condition, ...] = ()


class NodeClaim(KubeObject, frozen=True):
    status: NodeClaimStatus = NodeClaimStatus()
