"""HorizontalPodAutoscalers and KEDA ScaledObjects, and the one view of both that analyses use."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import force_setattr

from trimtab.model.controllers import TargetRef
from trimtab.model.findings import Ref
from trimtab.model.meta import KubeObject
from trimtab.model.quantity import CPU, CPU_AND_MEMORY
from trimtab.model.record import Fields

_DEFAULT_CPU_PERCENT = 80


class Utilisation(NamedTuple):
    """A target that is a percentage of a request, and so moves when the request does."""

    resource: str
    container: str
    """Empty for the sum over the pod."""
    percent: int
    field: tuple[str | int, ...] | None
    """None where the target is Kubernetes' default and is written nowhere."""


class Autoscaler(NamedTuple):
    ref: Ref
    scales: Ref
    min_replicas: int
    max_replicas: int
    targets: tuple[Utilisation, ...]
    is_contested: bool = False
    """Another scales the same workload. `targets` then has those of both."""


class MetricTarget(Fields, frozen=True):
    average_utilization: int | None = None


class ResourceMetric(Fields, frozen=True):
    name: str = ""
    container: str = ""
    target: MetricTarget = MetricTarget()
    target_average_utilization: int | None = None


class Metric(Fields, frozen=True):
    type: str = ""
    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class AutoscalerSpec(
    Fields,
    frozen=True,
    rename={
        "scale_target_ref": "scaleTargetRef",
        "min_replicas": "minReplicas",
        "max_replicas": "maxReplicas",
        "v1_cpu_target": "targetCPUUtilizationPercentage",
    },
):
    scale_target_ref: TargetRef = TargetRef()
    min_replicas: int = 1
    max_replicas: int = 1
    metrics: tuple[Metric, ...] = ()
    v1_cpu_target: int | None = None


class HorizontalPodAutoscaler(KubeObject, frozen=True):
    spec: AutoscalerSpec = AutoscalerSpec()

    @property
    def view(self) -> Autoscaler:
        spec = self.spec
        targets = []
        for index, metric in enumerate(spec.metrics):
            block, own = (
                ("resource", metric.resource) if metric.resource else ("containerResource", metric.container_resource)
            )
            if own and (percent := own.target.average_utilization or own.target_average_utilization):
                leaf = (
                    ("target", "averageUtilization")
                    if own.target.average_utilization
                    else ("targetAverageUtilization",)
                )
                targets.append(Utilisation(own.name, own.container, percent, ("spec", "metrics", index, block, *leaf)))
        if not spec.metrics:
            field = ("spec", "targetCPUUtilizationPercentage") if spec.v1_cpu_target else None
            targets.append(Utilisation(CPU, "", spec.v1_cpu_target or _DEFAULT_CPU_PERCENT, field))
        return Autoscaler(
            self.ref, _scaled(self, spec.scale_target_ref), spec.min_replicas, spec.max_replicas, tuple(targets)
        )


class Trigger(Fields, frozen=True):
    type: str = ""
    metric_type: str = ""
    metadata: dict[str, Any] = {}

    def __post_init__(self) -> None:
        """Other triggers' metadata holds queries and connection strings."""
        keys = ("type", "value", "containerName") if self.type in CPU_AND_MEMORY else ()
        force_setattr(self, "metadata", {key: str(self.metadata[key]) for key in keys if key in self.metadata})


class ScaledObjectSpec(Fields, frozen=True):
    scale_target_ref: TargetRef = TargetRef()
    min_replica_count: int = 0
    max_replica_count: int = 100
    triggers: tuple[Trigger, ...] = ()


class ScaledObject(KubeObject, frozen=True):
    spec: ScaledObjectSpec = ScaledObjectSpec()

    @property
    def view(self) -> Autoscaler:
        spec = self.spec
        targets = tuple(
            Utilisation(
                each.type,
                each.metadata.get("containerName", ""),
                int(value),
                ("spec", "triggers", index, "metadata", "value"),
            )
            for index, each in enumerate(spec.triggers)
            if "Utilization" in (each.metric_type, each.metadata.get("type"))
            and (value := each.metadata.get("value", "")[:9]).isdecimal()
            and int(value)
        )
        return Autoscaler(
            self.ref, _scaled(self, spec.scale_target_ref), spec.min_replica_count, spec.max_replica_count, targets
        )


def _scaled(autoscaler: KubeObject, target: TargetRef) -> Ref:
    return Ref(target.kind, autoscaler.metadata.namespace, target.name)


def by_workload(horizontal: Sequence[HorizontalPodAutoscaler], keda: Sequence[ScaledObject]) -> dict[Ref, Autoscaler]:
    """KEDA makes an autoscaler of its own and would undo a change to it, so its ScaledObject stands for both."""
    views = [each.view for each in keda]
    by_keda = {view.scales for view in views}
    views += (
        view
        for each in horizontal
        if (view := each.view).scales not in by_keda or not is_kedas(view.ref, each.owner_ref)
    )
    found: dict[Ref, Autoscaler] = {}
    for view in views:
        if other := found.get(view.scales):
            view = other._replace(
                targets=other.targets + view.targets,
                max_replicas=max(other.max_replicas, view.max_replicas),
                is_contested=True,
            )
        found[view.scales] = view
    return found


def is_kedas(autoscaler: Ref, owner: Ref | None = None) -> bool:
    return autoscaler.name.startswith("keda-hpa-") or (owner is not None and owner.kind == "ScaledObject")
