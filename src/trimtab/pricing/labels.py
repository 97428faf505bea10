"""The labels that describe a node's machine, in each provider's dialect."""

import re
from collections.abc import Mapping

from trimtab.model.machines import INSTANCE_TYPE, ZONE
from trimtab.pricing.catalog import AWS, AZURE, InstanceType

REGION = "topology.kubernetes.io/region"
ARCH = "kubernetes.io/arch"
OS = "kubernetes.io/os"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
NODE_POOL = "karpenter.sh/nodepool"
COMPUTE_TYPE = "eks.amazonaws.com/compute-type"

ON_DEMAND, SPOT, RESERVED = "on-demand", "spot", "reserved"
SELF_MANAGED, AUTO_MODE, AZURE_SKU = (
    "karpenter.k8s.aws/instance-",
    "eks.amazonaws.com/instance-",
    "karpenter.azure.com/sku-",
)

OLD_NAMES = {
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": OS,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}
_SPOT_LABELS = {
    CAPACITY_TYPE: "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
}


def label(labels: Mapping[str, str], key: str) -> str | None:
    return labels.get(key) or next(
        (labels[old] for old, new in OLD_NAMES.items() if new == key and old in labels), None
    )


def capacity_type(labels: Mapping[str, str]) -> str:
    return (
        SPOT
        if any(labels.get(key) == value for key, value in _SPOT_LABELS.items())
        else labels.get(CAPACITY_TYPE, ON_DEMAND)
    )


def is_about_the_machine(key: str) -> bool:
    return OLD_NAMES.get(key, key) in (INSTANCE_TYPE, ARCH) or key.startswith((SELF_MANAGED, AUTO_MODE, AZURE_SKU))


def machine_labels(kind: InstanceType, is_auto_mode: bool) -> dict[str, str]:
    facts = {"family": kind.family, "cpu": str(kind.vcpu), "memory": str(kind.memory_mib)}
    if kind.gpus:
        facts |= {"gpu-count": str(kind.gpus), "gpu-manufacturer": kind.gpu_maker, "gpu-name": kind.gpu_name}
    if kind.cloud == AWS:
        prefix = AUTO_MODE if is_auto_mode else SELF_MANAGED
        facts |= {**kind.facts, "size": kind.name.partition(".")[2]}
    elif kind.cloud == AZURE:
        version = re.search(r"_v(\d+)", kind.name)
        prefix, facts = AZURE_SKU, facts | {"name": kind.name, "version": version[1] if version else "1"}
    else:
        prefix, facts = "cloud.google.com/machine-", {"family": kind.family}
    return {INSTANCE_TYPE: kind.name, ARCH: kind.arch} | {prefix + name: value for name, value in facts.items()}
