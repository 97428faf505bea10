"""The demo's objects, as an API server would list them."""

from collections.abc import Iterator
from typing import Any

from trimtab.model.clock import DAY, iso_time
from trimtab.sources.demo.apps import APPS, NODES, REVISION, WINDOW, App, Part

Manifest = dict[str, Any]

_ALLOCATABLE_MEBIBYTES = 6584
_ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
_POOL = "general"


def demo_manifests() -> list[Manifest]:
    namespaces = [_object("v1", "Namespace", name) for name in dict.fromkeys(app.namespace for app in APPS)]
    return [*namespaces, _pool(), *map(_node, range(NODES)), *map(_controller, APPS), *_pods(), *_rules()]


def _object(api_version: str, kind: str, name: str, namespace: str = "", **metadata: Any) -> Manifest:
    meta = {"name": name, "namespace": namespace, "uid": f"{kind}/{namespace}/{name}", **metadata}
    return {"apiVersion": api_version, "kind": kind, "metadata": meta}


def _node_name(index: int) -> str:
    return f"ip-10-0-{index % 3 + 1}-{index + 11}"


def _node(index: int) -> Manifest:
    labels = {
        "kubernetes.io/hostname": _node_name(index),
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "c6i.xlarge",
        "topology.kubernetes.io/region": "us-east-1",
        "topology.kubernetes.io/zone": _ZONES[index % 3],
        "eks.amazonaws.com/compute-type": "auto",
        "karpenter.sh/nodepool": _POOL,
        "karpenter.sh/capacity-type": "on-demand",
        "karpenter.sh/initialized": "true",
    }
    allocatable = {"cpu": "3920m", "memory": f"{_ALLOCATABLE_MEBIBYTES}Mi", "pods": "58"}
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
    return _object("v1", "Node", _node_name(index), labels=labels) | {"status": status}


def _pool() -> Manifest:
    requirements = [
        {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["c6i.xlarge"]},
        {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]},
    ]
    node_class = {"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"}
    spec = {
        "template": {"spec": {"requirements": requirements, "nodeClassRef": node_class}},
        "disruption": {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "1m"},
    }
    return _object("karpenter.sh/v1", "NodePool", _POOL) | {"spec": spec}


def _container(part: Part) -> Manifest:
    limits = {"cpu": part.cpu_limit and f"{part.cpu_limit}m", "memory": part.memory_limit and f"{part.memory_limit}Mi"}
    return {
        "name": part.name,
        "resources": {"requests": {"cpu": f"{part.cpu}m", "memory": f"{part.memory}Mi"}, "limits": limits},
        "restartPolicy": "Always" if part.is_sidecar else None,
        "env": [{"name": "JAVA_TOOL_OPTIONS", "value": part.java_options}],
    }


def _pod_spec(app: App) -> Manifest:
    return {
        "containers": [_container(part) for part in app.parts if not part.is_sidecar],
        "initContainers": [_container(part) for part in app.parts if part.is_sidecar],
        "restartPolicy": "Never" if app.kind == "CronJob" else "Always",
    }


def _controller(app: App) -> Manifest:
    labels = {"app": app.name}
    spec: Manifest = {"template": {"metadata": {"labels": labels}, "spec": _pod_spec(app)}}
    if app.kind == "CronJob":
        spec = {"schedule": "0 2 * * *", "jobTemplate": {"spec": spec}}
    else:
        spec |= {"selector": {"matchLabels": labels}, "replicas": None if app.kind == "DaemonSet" else app.replicas}
    api_version = "batch/v1" if app.kind == "CronJob" else "apps/v1"
    created = iso_time(WINDOW.end - app.age)
    return _object(api_version, app.kind, app.name, app.namespace, labels=labels, creationTimestamp=created) | {
        "spec": spec
    }


def _pods() -> Iterator[Manifest]:
    """Each goes to the node with the most free memory, the largest first."""

    def memory(app: App) -> int:
        return sum(part.memory for part in app.parts)

    free = [_ALLOCATABLE_MEBIBYTES] * NODES
    for app in sorted((app for app in APPS if app.kind != "CronJob"), key=memory, reverse=True):
        for index in range(app.replicas):
            node = index if app.kind == "DaemonSet" else free.index(max(free))
            free[node] -= memory(app)
            yield _pod(app, index, _node_name(node))


def _pod(app: App, index: int, node: str) -> Manifest:
    labels, owner = {"app": app.name}, {"apiVersion": "apps/v1", "kind": app.kind, "name": app.name, "controller": True}
    if app.kind == "Deployment":
        labels["pod-template-hash"] = REVISION
        owner |= {"kind": "ReplicaSet", "name": f"{app.name}-{REVISION}"}
    started = iso_time(WINDOW.end - min(app.age, 20 * DAY))
    status = {"phase": "Running", "startTime": started, "conditions": [{"type": "Ready", "status": "True"}]}
    pod = _object("v1", "Pod", app.pod_name(index), app.namespace, labels=labels, ownerReferences=[owner])
    return pod | {"spec": _pod_spec(app) | {"nodeName": node}, "status": status}


def _rules() -> Iterator[Manifest]:
    budget = {"selector": {"matchLabels": {"app": "cart"}}, "minAvailable": "67%"}
    yield _object("policy/v1", "PodDisruptionBudget", "cart", "prod") | {"spec": budget}
    metric = {"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 70}}}
    scaling = {
        "scaleTargetRef": {"kind": "Deployment", "name": "web"},
        "minReplicas": 4,
        "maxReplicas": 10,
        "metrics": [metric],
    }
    yield _object("autoscaling/v2", "HorizontalPodAutoscaler", "web", "prod") | {"spec": scaling}
    quota = {"hard": {"requests.cpu": "2", "requests.memory": "20Gi"}}
    yield _object("v1", "ResourceQuota", "budget", "staging") | {"spec": quota}
