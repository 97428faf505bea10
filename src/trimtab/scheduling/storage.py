"""Where a pod's volumes let it run."""

from collections.abc import Iterator
from typing import NamedTuple

from trimtab.model.cluster import Cluster
from trimtab.model.findings import Ref
from trimtab.model.machines import ZONE
from trimtab.model.placement import NodeSelectorTerm
from trimtab.model.pods import PodSpec
from trimtab.model.selectors import Requirement
from trimtab.model.volumes import PersistentVolume, PersistentVolumeClaim, StorageClass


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


def class_tie(cluster: Cluster, title: str, class_name: str) -> Tie:
    storage = cluster.get(Ref("StorageClass", None, class_name))
    if not isinstance(storage, StorageClass):
        return Tie(title, (), is_local=class_name.startswith("local"))
    terms = (
        _term(*((each.key, each.values) for each in allowed.match_label_expressions))
        for allowed in storage.allowed_topologies
    )
    return Tie(title, tuple(terms), storage.is_local)
