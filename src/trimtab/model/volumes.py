"""Persistent storage, as far as it ties a pod to a place."""

from trimtab.model.meta import KubeObject
from trimtab.model.placement import NodeSelector, Present
from trimtab.model.record import Fields


class ClaimSpec(Fields, frozen=True):
    volume_name: str = ""
    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()


class PersistentVolumeClaim(KubeObject, frozen=True):
    spec: ClaimSpec = ClaimSpec()


class VolumeAffinity(Fields, frozen=True):
    required: NodeSelector | None = None


class Csi(Fields, frozen=True):
    driver: str = ""


class VolumeSpec(Fields, frozen=True):
    csi: Csi = Csi()
    node_affinity: VolumeAffinity = VolumeAffinity()
    local: Present | None = None
    host_path: Present | None = None


class PersistentVolume(KubeObject, frozen=True):
    spec: VolumeSpec = VolumeSpec()

    @property
    def is_local(self) -> bool:
        return self.spec.local is not None or self.spec.host_path is not None


class TopologyLabel(Fields, frozen=True):
    key: str = ""
    values: tuple[str, ...] = ()


class Topology(Fields, frozen=True):
    match_label_expressions: tuple[TopologyLabel, ...] = ()


class StorageClass(KubeObject, frozen=True):
    provisioner: str = ""
    allowed_topologies: tuple[Topology, ...] = ()

    @property
    def is_local(self) -> bool:
        return self.provisioner == "kubernetes.io/no-provisioner" or "local" in self.provisioner


class AttachLimit(Fields, frozen=True):
    count: int | None = None


class NodeDriver(Fields, frozen=True):
    name: str = ""
    allocatable: AttachLimit = AttachLimit()


class CsiNodeSpec(Fields, frozen=True):
    drivers: tuple[NodeDriver, ...] = ()


class CsiNode(KubeObject, frozen=True):
    spec: CsiNodeSpec = CsiNodeSpec()
