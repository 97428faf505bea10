"""Builds the scheduling model of a snapshot: its hosts, its resource axes and its pods."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from trimtab.model import pods as objects
from trimtab.model.cluster import Cluster
from trimtab.model.machines import ZONE
from trimtab.model.meta import Metadata
from trimtab.model.ownership import STATIC_POD
from trimtab.model.placement import NodeSelector, NodeSelectorTerm
from trimtab.model.quantity import CPU, MEMORY, PODS, Millis, whole_units
from trimtab.model.totals import pod_requests
from trimtab.model.workloads import Workload
from trimtab.scheduling.constraints import Compiler, required_node_terms
from trimtab.scheduling.hosts import Host, Hosts, Mask
from trimtab.scheduling.pods import Need, Pod, Traits
from trimtab.scheduling.storage import Attachments, class_tie, ties
from trimtab.scheduling.topology import Topology

MOST_MODELLED_REPLICAS = 200_000

_DIFFER_BY_REPLICA = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
)


class Resident(NamedTuple):
    pod: Pod
    workload: Workload
    source: objects.Pod | None
    """None for a pod modelled from a template."""


class Model:
    def __init__(self, cluster: Cluster, workloads: Sequence[Workload], rows: Sequence[Host], launchable: Mask) -> None:
        self.hosts = Hosts(rows)
        self.topology = Topology(self.hosts, launchable)
        others = {
            name for each in workloads for shape in each.shapes for name, amount in shape.requests.items() if amount
        }
        self._attachments = Attachments(cluster, workloads)
        self.axes = (CPU, MEMORY, PODS, *sorted((others | self._attachments.axes) - {CPU, MEMORY, PODS}))
        self.allocatable = np.array(
            [[host.allocatable.get(axis, 0) for axis in self.axes] for host in rows], np.int64
        ).reshape(-1, len(self.axes))
        for axis in self._attachments.axes:
            self.allocatable[:, self.axes.index(axis)] = self._attachments.limits(axis, [host.name for host in rows])
        self._cluster, self._compiler = cluster, Compiler(cluster, self.hosts, self.topology)
        self._zones = {host.name: host.labels.get(ZONE) for host in rows if host.name}
        self._traits: dict[object, Traits] = {}
        self.residents = [each for workload in workloads for each in self._residents(workload)]
        self.spares = {each.ref: self._spare(each) for each in workloads}
        """For each workload, the pod that one more replica or one more node would get."""
        for traits in self._traits.values():
            self._compiler.link(traits)

    def need(self, requests: Millis) -> Need:
        return tuple(1 if axis == PODS else whole_units(axis, requests.get(axis, 0)) for axis in self.axes)

    def _residents(self, workload: Workload) -> Iterator[Resident]:
        usual = self.need(workload.shapes[0].requests) if len(workload.shapes) == 1 else None
        for pod in workload.active_pods:
            need = usual or self.need(pod_requests(pod.spec, pod.status))
            if self._attachments.axes and (volumes := self._attachments.requests(workload.namespace, pod.spec)):
                need = self.need({**pod_requests(pod.spec, pod.status), **volumes})
            traits = self._traits_of(workload, pod.metadata, pod.spec, self._zones.get(pod.spec.node_name))
            yield Resident(Pod(str(pod.ref), traits, need), workload, pod)
        if not workload.pods and workload.ref.kind not in ("DaemonSet", "CronJob"):
            spare = self._spare(workload)
            for index in range(min(workload.replicas, MOST_MODELLED_REPLICAS)):
                yield Resident(Pod(f"{workload.ref}-{index}", spare.traits, spare.need), workload, None)

    def _spare(self, workload: Workload) -> Pod:
        spec, meta = workload.shapes[0].spec, workload.pod_metadata
        requests = {**workload.shapes[0].requests, **self._attachments.requests(workload.namespace, spec)}
        if workload.pods:  # A running pod's own claims, and a daemon's own node, are not the next pod's.
            volumes = workload.template.volumes if workload.template else spec.volumes
            spec = replace(_unpinned(spec) if workload.ref.kind == "DaemonSet" else spec, volumes=volumes)
        return Pod(str(workload.ref), self._traits_of(workload, meta, spec, None, is_spare=True), self.need(requests))

    def _traits_of(
        self, workload: Workload, meta: Metadata, spec: objects.PodSpec, zone: str | None, is_spare: bool = False
    ) -> Traits:
        ref, follows_node = workload.ref, workload.ref.kind in ("DaemonSet", STATIC_POD)
        volumes = list(ties(self._cluster, workload.namespace, spec, zone)) if spec.volumes and not follows_node else []
        if is_spare and not workload.pods and workload.controller:
            claims = workload.controller.spec.volume_claim_templates
            volumes += (
                class_tie(self._cluster, f'claim "{each.metadata.name}"', each.spec.storage_class_name)
                for each in claims
            )
        shares_a_disk = bool(volumes) and self._attachments.shares_a_disk(workload.namespace, spec)
        if follows_node:
            spec = _unpinned(spec)
        labels = {key: value for key, value in meta.labels.items() if key not in _DIFFER_BY_REPLICA}
        cost = meta.annotations.get("controller.kubernetes.io/pod-deletion-cost", "0")
        placement = (
            spec.node_selector,
            spec.affinity,
            spec.tolerations,
            spec.topology_spread_constraints,
            spec.scheduler_name,
        )
        key = (
            ref,
            shares_a_disk,
            msgspec.msgpack.encode(
                (
                    labels,
                    placement,
                    [tie[1:] for tie in volumes],
                    [each.ports for each in spec.containers],
                    spec.priority,
                    cost,
                )
            ),
        )
        if key not in self._traits:
            traits = self._traits[key] = Traits(
                ref, labels, follows_node, _eviction_cost(cost, spec.priority), unmodelled=_unmodelled(spec)
            )
            if any(each.persistent_volume_claim for each in spec.volumes) and not all(
                self._cluster.sees(kind) for kind in ("PersistentVolumeClaim", "PersistentVolume")
            ):
                traits.unmodelled = traits.unmodelled or "its volumes could not be listed"
            if shares_a_disk:
                traits.unmodelled = "it shares a ReadWriteOnce volume with another pod"
            traits.local_storage = next((tie.volume for tie in volumes if tie.is_local), None)
            traits.named_node = (workload.written.node_name or None) if workload.written and ref.kind != "Pod" else None
            self._compiler.compile(traits, spec, volumes)
        return self._traits[key]


def _eviction_cost(deletion_cost: str, priority: int) -> float:
    """Karpenter's."""
    extra = int(deletion_cost) if deletion_cost.removeprefix("-")[:12].isdecimal() and len(deletion_cost) < 12 else 0
    return max(-10, min(10, 1 + extra / 2**27 + priority / 2**25))


def _unmodelled(spec: objects.PodSpec) -> str | None:
    if spec.scheduler_name not in ("", "default-scheduler"):
        return f'it is placed by the scheduler "{spec.scheduler_name}"'
    if spec.resource_claims:
        return "it claims devices by dynamic resource allocation"
    return "it has scheduling gates" if spec.scheduling_gates else None


def _unpinned(spec: objects.PodSpec) -> objects.PodSpec:
    """The DaemonSet controller replaces each pod's required affinity with the name of its node."""
    terms = required_node_terms(spec)
    if not (terms and spec.affinity and spec.affinity.node_affinity and any(term.match_fields for term in terms)):
        return spec
    kept = tuple(NodeSelectorTerm(term.match_expressions) for term in terms if term.match_expressions)
    node = replace(
        spec.affinity.node_affinity,
        required_during_scheduling_ignored_during_execution=NodeSelector(kept) if kept else None,
    )
    return replace(spec, affinity=replace(spec.affinity, node_affinity=node))
