"""What a pod reserves, by the scheduler's arithmetic (component-helpers: PodRequests and PodLimits), and its QoS."""

from collections.abc import Callable, Mapping
from typing import Literal

from trimtab.model.pods import Container, PodSpec, PodStatus
from trimtab.model.quantity import CPU_AND_MEMORY, Millis, Quantities, to_millis

Qos = Literal["Guaranteed", "Burstable", "BestEffort"]


def add(total: Millis, more: Mapping[str, int], times: int = 1) -> None:
    for resource, amount in more.items():
        total[resource] = total.get(resource, 0) + amount * times


def _raise_to(total: Millis, floor: Mapping[str, int]) -> None:
    for resource, amount in floor.items():
        total[resource] = max(total.get(resource, 0), amount)


def container_total(spec: PodSpec, values_of: Callable[[Container], Quantities]) -> Millis:
    """The larger of the steady state and the worst init step, which runs beside the sidecars declared before it."""
    running: Millis = {}
    worst_step: Millis = {}
    for container in spec.init_containers:
        step = running if container.restarts_always else dict(running)
        add(step, to_millis(values_of(container)))
        _raise_to(worst_step, step)
    for container in spec.containers:
        add(running, to_millis(values_of(container)))
    _raise_to(running, worst_step)
    return running


def container_requests(spec: PodSpec) -> Millis:
    return container_total(spec, lambda container: container.resources.requests)


def is_pod_level_resource(resource: str) -> bool:
    return resource in CPU_AND_MEMORY or resource.startswith("hugepages-")


def _pod_level(values: Quantities) -> Millis:
    return {resource: value.millis for resource, value in values.items() if is_pod_level_resource(resource)}


def pod_requests(spec: PodSpec, status: PodStatus | None = None) -> Millis:
    total = _resizing_requests(spec, status) if status else container_requests(spec)
    total |= _pod_level(spec.resources.requests)
    add(total, to_millis(spec.overhead))
    return total


def _resizing_requests(spec: PodSpec, status: PodStatus) -> Millis:
    """While a resize is under way the node holds the largest of what is wanted, allocated and in force."""
    statuses = [each for each in status.all_containers if each.resources]
    if not statuses:
        return container_requests(spec)
    in_force = {each.name: each.resources.requests for each in statuses if each.resources}
    allocated = in_force | {each.name: each.allocated_resources for each in statuses if each.allocated_resources}
    total = container_total(spec, lambda container: in_force.get(container.name, container.resources.requests))
    _raise_to(
        total, container_total(spec, lambda container: allocated.get(container.name, container.resources.requests))
    )
    if not any(each.type == "PodResizePending" and each.reason == "Infeasible" for each in status.conditions):
        _raise_to(total, container_requests(spec))
    return total


def declared_limits(spec: PodSpec) -> Millis:
    """The sum of the limits that are set, as quotas and `kubectl describe node` count them."""
    total = container_total(spec, lambda container: container.resources.limits) | _pod_level(spec.resources.limits)
    add(total, {resource: value.millis for resource, value in spec.overhead.items() if total.get(resource)})
    return total


def binding_limits(spec: PodSpec) -> Millis:
    """The limits that really bound the pod: one container without a limit leaves that resource unbounded."""
    return {
        resource: amount
        for resource, amount in declared_limits(spec).items()
        if is_set(spec.resources.limits, resource)
        or all(is_set(container.resources.limits, resource) for container in spec.all_containers)
    }


def is_set(values: Quantities, resource: str) -> bool:
    """A zero counts as unset."""
    return resource in values and values[resource].millis > 0


def has_pod_level_resources(spec: PodSpec) -> bool:
    return bool(spec.resources.requests or spec.resources.limits)


def qos_class(spec: PodSpec) -> Qos:
    blocks = [spec.resources] if has_pod_level_resources(spec) else [each.resources for each in spec.all_containers]
    pairs = [(block, resource) for block in blocks for resource in CPU_AND_MEMORY]
    if not any(is_set(block.requests, resource) or is_set(block.limits, resource) for block, resource in pairs):
        return "BestEffort"
    if all(is_set(block.limits, name) and block.requests.get(name) == block.limits[name] for block, name in pairs):
        return "Guaranteed"
    return "Burstable"
