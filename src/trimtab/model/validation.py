"""Why the API server would refuse a pod's resources. It accepts the Deployment all the same, whose pods then fail."""

from collections.abc import Iterator, Mapping, Sequence

from trimtab.model.pods import PodSpec, Resources
from trimtab.model.quantity import CPU_AND_MEMORY, spell_millis, to_millis
from trimtab.model.rules import LimitRange, LimitRangeItem
from trimtab.model.totals import container_requests, container_total, is_pod_level_resource

_OVERCOMMITTED = (*CPU_AND_MEMORY, "ephemeral-storage")


def invalid_resources(spec: PodSpec) -> Iterator[str]:
    """`spec` must already have its defaults."""
    for container in spec.all_containers:
        yield from _invalid_block(f'container "{container.name}"', container.resources)
    pod = spec.resources
    yield from _invalid_block("the pod", pod)
    for resource in pod.requests | pod.limits:
        if not is_pod_level_resource(resource):
            yield f"{resource} cannot be set at pod level"
    needed = container_requests(spec) if pod.requests else {}
    for resource, request in pod.requests.items():
        if request.millis < needed.get(resource, 0):
            total = spell_millis(resource, needed[resource])
            yield f"the pod-level {resource} request {request.text} is below its containers' total of {total}"
    for resource, ceiling in pod.limits.items():
        for container in spec.containers:
            limit = container.resources.limits.get(resource)
            if limit and limit.millis > ceiling.millis:
                yield f'container "{container.name}" has a {resource} limit above the pod-level limit {ceiling.text}'


def _invalid_block(subject: str, block: Resources) -> Iterator[str]:
    for resource, request in block.requests.items():
        limit = block.limits.get(resource)
        if resource in _OVERCOMMITTED:
            if limit and request.millis > limit.millis:
                yield f"{subject} requests {request.text} of {resource}, above its limit of {limit.text}"
        elif "/" not in resource and not resource.startswith("hugepages-"):
            yield f'{subject} asks for "{resource}", which is no resource name (cpu, memory and ephemeral-storage are)'
        elif request != limit and "kubernetes.io/" not in resource:
            yield f"{subject} must give {resource} a limit equal to its request"


def range_violations(spec: PodSpec, limit_ranges: Sequence[LimitRange]) -> Iterator[str]:
    for limit_range in limit_ranges:
        for item in limit_range.spec.limits:
            for subject, requests, limits in _subjects(spec, item):
                for problem in _out_of_range(item, requests, limits):
                    yield f'{subject} breaks LimitRange "{limit_range.metadata.name}": {problem}'


def _subjects(spec: PodSpec, item: LimitRangeItem) -> Iterator[tuple[str, dict[str, int], dict[str, int]]]:
    if item.type == "Container":
        for each in spec.all_containers:
            yield f'container "{each.name}"', to_millis(each.resources.requests), to_millis(each.resources.limits)
    elif item.type == "Pod":
        limits = container_total(spec, lambda container: container.resources.limits)
        pod = spec.resources
        yield "the pod", container_requests(spec) | to_millis(pod.requests), limits | to_millis(pod.limits)


def _out_of_range(item: LimitRangeItem, requests: Mapping[str, int], limits: Mapping[str, int]) -> Iterator[str]:
    for resource, floor in item.min.items():
        if min(requests.get(resource, -1), limits.get(resource, floor.millis)) < floor.millis:
            yield f"{resource} must be at least {floor.text}"
    for resource, ceiling in item.max.items():
        if resource not in limits or max(requests.get(resource, 0), limits[resource]) > ceiling.millis:
            yield f"{resource} needs a limit of at most {ceiling.text}"
    for resource, ratio in item.max_limit_request_ratio.items():
        request, limit = requests.get(resource), limits.get(resource)
        if not request or not limit or limit * 1000 > request * ratio.millis:
            yield f"{resource} needs a request, and a limit of at most {ratio.millis / 1000:g} times it"
