"""What pods can use of an instance type of which no node exists yet."""

from trimtab.model.quantity import CPU, GI, MEMORY, MI, PODS
from trimtab.pricing.catalog import AWS, GCP, InstanceType

DISK = "ephemeral-storage"

_EVICTION_MIB = 100
_DEFAULT_DISK = 17 * GI  # Of Karpenter's default 20Gi volume.
_CPU_BANDS = ((1, 0.06), (1, 0.01), (2, 0.005), (10_000, 0.0025))
_AKS_CPU_BANDS = ((1, 0.06), (1, 0.04), (2, 0.02), (10_000, 0.01))
_GKE_MEMORY_BANDS = ((4, 0.25), (4, 0.2), (8, 0.1), (112, 0.06), (100_000, 0.02))


def _banded(amount: float, bands: tuple[tuple[int, float], ...], unit: int) -> int:
    reserved = 0
    for width, share in bands:
        reserved += int(max(0, min(amount, width)) * unit * share)
        amount -= width
    return reserved


def allocatable(kind: InstanceType, max_pods: int | None = None) -> dict[str, int]:
    """AWS follows Karpenter's own estimate. GCP and Azure follow GKE's and AKS's published reservations."""
    pods = max_pods or kind.pods
    visible = kind.memory_mib - 64 * (kind.cloud == AWS and kind.arch == "arm64")
    visible -= -(-visible * 75 // 1000)  # What the hypervisor and kernel keep.
    if kind.cloud == AWS:
        reserved = 255 + 11 * kind.pods
    elif kind.cloud == GCP:
        reserved = _banded(kind.memory_mib / 1024, _GKE_MEMORY_BANDS, 1024)
    else:
        reserved = min(20 * pods + 50, kind.memory_mib // 4)
    cpu = kind.vcpu * 1000 - _banded(kind.vcpu, _CPU_BANDS if kind.cloud in (AWS, GCP) else _AKS_CPU_BANDS, 1000)
    if kind.cloud == GCP and kind.is_burstable:
        cpu = min(cpu, 940)
    amounts = {CPU: cpu, MEMORY: (visible - reserved - _EVICTION_MIB) * MI, PODS: pods, DISK: _DEFAULT_DISK}
    if kind.gpus:
        amounts[f"{kind.gpu_maker}.com/gpu"] = kind.gpus
    if kind.facts.get("accelerator-name", "").startswith(("inferentia", "trainium")):
        amounts["aws.amazon.com/neuron"] = int(kind.facts["accelerator-count"])
    return amounts
