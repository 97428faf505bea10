"""Nodes, pools and placed pods for tests."""

from functools import cache

from tests.builders import a_container, a_deployment, a_node, a_pod, a_snapshot, an_object, owned_by
from trimtab.nodes.world import Settings, World
from trimtab.pricing.allocatable import allocatable
from trimtab.pricing.rates import Rates
from trimtab.sources.prices.table import built_in_catalog

HOSTNAME, ZONE, TYPE = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "node.kubernetes.io/instance-type"
ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
FAMILY, CATEGORY, CAPACITY = (
    "karpenter.k8s.aws/instance-family",
    "karpenter.k8s.aws/instance-category",
    "karpenter.sh/capacity-type",
)


@cache
def aws():
    return built_in_catalog("aws", "us-east-1")


def price(name):
    return aws().types[name].on_demand


def a_machine(name, kind="m6i.xlarge", pool="general", zone=ZONES[0], capacity="on-demand", labels=None, **spec):
    amounts = {
        resource: f"{amount}m" if resource == "cpu" else str(amount)
        for resource, amount in allocatable(aws().types[kind]).items()
    }
    own = {TYPE: kind, ZONE: zone, "kubernetes.io/arch": aws().types[kind].arch, **(labels or {})}
    own |= {"karpenter.sh/nodepool": pool, CAPACITY: capacity} if pool else {}
    return a_node(name, labels=own, **amounts) | {"spec": spec}


def a_pool(name="general", requirements=None, disruption=None, labels=None, taints=(), **spec):
    requirements = {CAPACITY: ["on-demand"], **(requirements or {TYPE: ["m6i.xlarge"]})}
    claim = {
        "requirements": [{"key": key, "operator": "In", "values": values} for key, values in requirements.items()],
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
        "taints": list(taints),
    }
    body = {
        "template": {"metadata": {"labels": labels or {}}, "spec": claim},
        "disruption": {"consolidateAfter": "0s", **(disruption or {})},
    }
    return an_object("karpenter.sh/v1", "NodePool", name, None, spec=body | spec)


def an_app(
    name, nodes, cpu="500m", memory="1Gi", annotations=None, unready=0, kind="Deployment", namespace="shop", **spec
):
    """A workload, and a running pod on each of `nodes`."""
    container = spec.pop("container", None) or a_container("app", cpu, memory)
    pods = []
    for index, node in enumerate(nodes):
        meta = {"labels": {"app": name}, "annotations": annotations, **owned_by(kind, name)}
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(index >= unready)}]}
        pods.append(
            a_pod(
                f"{name}-{index}",
                container,
                namespace=namespace,
                metadata=meta,
                status=status,
                **(spec | {"nodeName": node}),
            )
        )
    return [
        a_deployment(
            name,
            container,
            kind=kind,
            namespace=namespace,
            replicas=None if kind == "DaemonSet" else len(nodes),
            **spec,
        ),
        *pods,
    ]


def a_budget(app, name=None, namespace="shop", status=None, **spec):
    return an_object(
        "policy/v1",
        "PodDisruptionBudget",
        name or app,
        namespace,
        spec={"selector": {"matchLabels": {"app": app}}, **spec},
        status=status,
    )


def term(app, key=HOSTNAME):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}


def affinity(kind, app, key=HOSTNAME, soft=False):
    rule = [{"weight": 1, "podAffinityTerm": term(app, key)}] if soft else [term(app, key)]
    return {kind: {f"{'preferred' if soft else 'required'}DuringSchedulingIgnoredDuringExecution": rule}}


def spread(app, key=HOSTNAME, skew=1, **fields):
    return [{**term(app, key), "maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule", **fields}]


def a_volume(name, key, value, namespace="shop", **source):
    """A bound claim and its volume."""
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    where = {
        "required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]}
    }
    volume = {
        "capacity": {"storage": "1Gi"},
        "nodeAffinity": where,
        **(source or {"csi": {"driver": "disk", "volumeHandle": name}}),
    }
    claim = {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        an_object("v1", "PersistentVolume", name, None, spec=common | volume),
        an_object("v1", "PersistentVolumeClaim", name, namespace, bound, spec=common | claim),
    ]


def mounting(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def a_world(*manifests, **settings):
    return World(a_snapshot(*manifests), Rates(aws()), Settings(**settings))
