"""Where a pod's volumes let it run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trimtab.model.cluster import Cluster
from trimtab.model.findings import Ref
from trimtab.model.machines import ZONE
from trimtab.model.placement import NodeSelectorTerm
from trimtab.model.pods import PodSpec
from trimtab.model.selectors import Requirement
from trimtab.model.volumes import CsiNode, PersistentVolume, PersistentVolumeClaim, StorageClass
from trimtab.model.workloads import Workload

_UNLIMITED = 1000


class Tie(NamedTuple):
    """One volume's hold on a pod."""

    volume: str
    terms: tuple[NodeSelectorTerm, ...]
    is_local: bool


def _term(*pairs: tuple[str, tuple[str, ...]]) -> NodeSelectorTerm:
    return NodeSelectorTerm(tuple(Requirement(key, "In", values) for key, values in pairs))


def ties(cluster: Cluster, namespace: str, spec: PodSpec, present_zone: str | None) -> Iterator[Tie]:
    for volume in spec.volumes:
        if volume.host_path is not None:
            yield Tie(f'hostPath volume "{volume.name}"', (), is_local=True)
        elif claim := volume.persistent_volume_claim:  # An ephemeral volume is made anew, wherever the next pod is.
            stored = cluster.get(Ref("PersistentVolumeClaim", namespace, claim.claim_name))
            yield _claim_tie(cluster, claim.claim_name, stored, present_zone)


def _claim_tie(cluster: Cluster, name: str, claim: object, present_zone: str | None) -> Tie:
    title = f'claim "{name}"'
    if isinstance(claim, PersistentVolumeClaim):
        volume = cluster.get(Ref("PersistentVolume", None, claim.spec.volume_name))
        if isinstance(volume, PersistentVolume):
            required, zones = volume.spec.node_affinity.required, volume.metadata.labels.get(ZONE)
            terms = (
                required.node_selector_terms
                if required
                else (_term((ZONE, tuple(zones.split("__")))),)
                if zones
                else ()
            )
            return Tie(title, terms, volume.is_local)
        if not claim.spec.volume_name:
            return class_tie(cluster, title, claim.spec.storage_class_name)
    # The volume was not seen. Most are zonal, so the pod keeps to the zone it is in.
    return Tie(title, (_term((ZONE, (present_zone,))),) if present_zone else (), is_local=False)


def has_local_claim(cluster: Cluster, workload: Workload) -> bool:
    specs = [pod.spec for pod in workload.pods] + [workload.shapes[0].spec]
    found = [tie for spec in specs for tie in ties(cluster, workload.namespace, spec, None)]
    for template in workload.controller.spec.volume_claim_templates if workload.controller else ():
        name = f"{template.metadata.name}-{workload.ref.name}-0"
        claim = cluster.get(Ref("PersistentVolumeClaim", workload.namespace, name)) or template
        found.append(_claim_tie(cluster, name, claim, None))
    return any(tie.is_local and tie.volume.startswith("claim") for tie in found)


def class_tie(cluster: Cluster, title: str, class_name: str) -> Tie:
    storage = cluster.get(Ref("StorageClass", None, class_name))
    if not isinstance(storage, StorageClass):
        return Tie(title, (), is_local=class_name.startswith("local"))
    terms = (
        _term(*((each.key, each.values) for each in allowed.match_label_expressions))
        for allowed in storage.allowed_topologies
    )
    return Tie(title, tuple(terms), storage.is_local)


class Attachments:
    """The volumes that a node must attach for a pod. Each driver that limits them is one more resource."""

    def __init__(self, cluster: Cluster, workloads: Sequence[Workload]) -> None:
        self._cluster = cluster
        self._limits: dict[str, dict[str, int]] = defaultdict(dict)
        for node in cluster.all(CsiNode):
            for driver in node.spec.drivers:
                if driver.allocatable.count:
                    self._limits[f"{driver.name} volumes"][node.metadata.name] = driver.allocatable.count
        pods = [(each.namespace, pod.spec) for each in workloads for pod in each.active_pods if pod.spec.volumes]
        self._users = Counter(claim.ref for pod in pods for claim in self._claims(*pod))
        self.axes = {axis for pod in pods for axis in self.requests(*pod)}

    def requests(self, namespace: str, spec: PodSpec) -> dict[str, int]:
        """In thousandths, as other requests are."""
        names = (claim.spec.volume_name for claim in self._claims(namespace, spec))
        volumes = (self._cluster.get(Ref("PersistentVolume", None, name)) for name in names)
        counts = Counter(f"{each.spec.csi.driver} volumes" for each in volumes if isinstance(each, PersistentVolume))
        return {axis: count * 1000 for axis, count in counts.items() if axis in self._limits}

    def limits(self, axis: str, nodes: Sequence[str]) -> list[int]:
        """A node yet to be launched has no name, and is given the lowest limit seen."""
        lowest = min(self._limits[axis].values())
        return [self._limits[axis].get(name, _UNLIMITED) if name else lowest for name in nodes]

    def shares_a_disk(self, namespace: str, spec: PodSpec) -> bool:
        """Pods on different nodes could not both mount it."""
        return any(
            self._users[claim.ref] > 1 and claim.spec.access_modes == ("ReadWriteOnce",)
            for claim in self._claims(namespace, spec)
        )

    def _claims(self, namespace: str, spec: PodSpec) -> list[PersistentVolumeClaim]:
        names = {each.persistent_volume_claim.claim_name for each in spec.volumes if each.persistent_volume_claim}
        claims = (self._cluster.get(Ref("PersistentVolumeClaim", namespace, name)) for name in names)
        return [claim for claim in claims if isinstance(claim, PersistentVolumeClaim)]
