"""Traces pods, long gone or not, to their workloads."""

from collections.abc import Iterable

from trimtab.model.findings import Ref
from trimtab.model.ownership import Ownership, direct_owner
from trimtab.sources.prometheus.client import Labels
from trimtab.sources.prometheus.scope import subject

OWNER_METRICS = ("kube_pod_owner", "kube_replicaset_owner", "kube_job_owner")


Origin = tuple[str, str]
"""The kind and name of a pod's owner as Prometheus knows it. With no kind it knows none, and the name is the pod's."""


def workload_of(origin: Origin, namespace: str, ownership: Ownership) -> tuple[str, str] | None:
    """The part of the answer that depends on which objects were given, and so must be checked for cached history."""
    kind, name = origin
    workload = ownership.top(Ref(kind, namespace, name)) if kind else ownership.of_pod_name(namespace, name)
    return (workload.kind, workload.name) if workload else None


class RecordedOwners:
    """The owners that kube-state-metrics recorded."""

    def __init__(self, series: Iterable[Labels]) -> None:
        self._owners: dict[Ref, Ref] = {}
        # An owner that is no controller counts only where there is no other.
        for labels in sorted(series, key=lambda labels: (labels.owner_is_controller == "true", labels.owner_name)):
            namespace, pod, _ = subject(labels)
            child = {
                "kube_pod_owner": Ref("Pod", namespace, pod),
                "kube_replicaset_owner": Ref("ReplicaSet", namespace, labels.replicaset),
                "kube_job_owner": Ref("Job", namespace, labels.job_name),
            }.get(labels.metric)
            if child and labels.owner_kind not in ("", "<none>"):
                self._owners[child] = direct_owner(namespace, pod, labels.owner_kind, labels.owner_name)
            elif child:
                self._owners.setdefault(child, child)

    def origin(self, namespace: str, pod: str) -> Origin:
        owner = self._owners.get(Ref("Pod", namespace, pod))
        if owner is None:
            return "", pod
        top = self._owners.get(owner, owner)
        return top.kind, top.name

    def revision(self, namespace: str, pod: str) -> str:
        """The ReplicaSet or Job, whose pods all come from one template."""
        owner = self._owners.get(Ref("Pod", namespace, pod))
        return owner.name if owner and owner.kind in ("ReplicaSet", "Job") else ""
