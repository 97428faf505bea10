"""Object metadata, less every annotation that is not named here."""

from datetime import datetime
from typing import Any

from msgspec.structs import force_setattr

from trimtab.model.findings import Ref
from trimtab.model.record import Fields

POLICY_ANNOTATION = "trimtab.dev/policy"
HELM_HOOK = "helm.sh/hook"
ZESTY_POLICY_ANNOTATION = "kompass.zesty.co/PodRightsizing/policy"

_DOWNSCALER_KEYS = (
    "downscale-period",
    "downtime",
    "downtime-replicas",
    "exclude",
    "exclude-until",
    "force-downtime",
    "force-uptime",
    "grace-period",
    "original-pause-replicas",
    "original-replicas",
    "upscale-period",
    "uptime",
)
KEPT_ANNOTATIONS = frozenset(
    {
        HELM_HOOK,
        POLICY_ANNOTATION,
        ZESTY_POLICY_ANNOTATION,
        "argocd.argoproj.io/tracking-id",
        "autoscaling.keda.sh/paused-replicas",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        "controller.kubernetes.io/pod-deletion-cost",
        "karpenter.sh/do-not-disrupt",
        *(f"downscaler/{key}" for key in _DOWNSCALER_KEYS),
    }
)


class OwnerReference(Fields, frozen=True):
    kind: str
    name: str
    api_version: str = ""
    controller: bool = False


class Metadata(Fields, frozen=True):
    name: str = ""
    namespace: str = ""
    generate_name: str = ""
    uid: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, Any] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    def __post_init__(self) -> None:
        if self.annotations:
            kept = {key: str(value) for key, value in self.annotations.items() if key in KEPT_ANNOTATIONS}
            force_setattr(self, "annotations", kept)

    @property
    def owner(self) -> OwnerReference | None:
        """The controller, or the only owner: some operators do not set the flag."""
        owners = self.owner_references
        return next((owner for owner in owners if owner.controller), owners[0] if len(owners) == 1 else None)


class KubeObject(Fields, frozen=True, kw_only=True):
    """Used as it is for kinds of which only the name and owner matter."""

    api_version: str = ""
    kind: str = ""
    metadata: Metadata = Metadata()

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.metadata.namespace or None, self.metadata.name)

    @property
    def owner_ref(self) -> Ref | None:
        owner = self.metadata.owner
        return Ref(owner.kind, self.metadata.namespace or None, owner.name) if owner else None
