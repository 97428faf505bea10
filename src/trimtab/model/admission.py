"""The defaults that the API server gives a pod on creation. Templates never show them."""

from collections.abc import Iterable

from msgspec.structs import replace

from trimtab.model.cluster import Cluster
from trimtab.model.findings import Ref
from trimtab.model.pods import Container, PodSpec, Resources
from trimtab.model.quantity import CPU_AND_MEMORY, Quantities, parse_quantity
from trimtab.model.rules import LimitRange, RuntimeClass
from trimtab.model.totals import container_requests, container_total, has_pod_level_resources, is_pod_level_resource


def admitted(spec: PodSpec, namespace: str, cluster: Cluster) -> PodSpec:
    # Limits are copied to requests before a LimitRange is consulted, so a limit-only container never gets its default.
    spec = _with_pod_level_defaults(_with_container_defaults(spec, Resources()))
    if limit_ranges := cluster.within(namespace, LimitRange):
        spec = _with_pod_level_defaults(_with_container_defaults(spec, range_defaults(limit_ranges)))
    if spec.runtime_class_name and not spec.overhead:
        runtime = cluster.get(Ref("RuntimeClass", None, spec.runtime_class_name))
        if isinstance(runtime, RuntimeClass):
            spec = replace(spec, overhead=runtime.overhead.pod_fixed)
    return spec


def range_defaults(limit_ranges: Iterable[LimitRange]) -> Resources:
    """Kubernetes leaves open which of several ranges wins. Here the first does."""
    requests: Quantities = {}
    limits: Quantities = {}
    for limit_range in limit_ranges:
        for item in limit_range.spec.limits:
            if item.type == "Container":
                default = item.max | item.default
                limits = default | limits
                requests = item.min | default | item.default_request | requests
    return Resources(requests, limits)


def _with_container_defaults(spec: PodSpec, defaults: Resources) -> PodSpec:
    def filled(container: Container) -> Resources:
        own = container.resources
        return Resources(defaults.requests | own.limits | own.requests, defaults.limits | own.limits)

    return spec.with_resources(filled)


def _with_pod_level_defaults(spec: PodSpec) -> PodSpec:
    if not has_pod_level_resources(spec):
        return spec
    own = spec.resources
    limits = {
        resource: parse_quantity(f"{amount}m")
        for resource, amount in container_total(spec, lambda container: container.resources.limits).items()
        if resource.startswith("hugepages-") and resource not in own.requests
    } | own.limits
    if not limits:
        return spec
    from_limits = {resource: value for resource, value in limits.items() if is_pod_level_resource(resource)}
    from_containers = {
        resource: parse_quantity(f"{amount}m")
        for resource, amount in container_requests(spec).items()
        if resource in CPU_AND_MEMORY
    }
    return replace(spec, resources=Resources(from_limits | from_containers | own.requests, limits))
