"""Workloads: a cluster's pods and templates, grouped under their owners."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.model.admission import admitted
from trimtab.model.advice import Advice, Role
from trimtab.model.autoscalers import Autoscaler, HorizontalPodAutoscaler, ScaledObject, by_workload
from trimtab.model.clock import seconds_of
from trimtab.model.cluster import Cluster
from trimtab.model.controllers import Controller
from trimtab.model.errors import InputError
from trimtab.model.findings import Ref
from trimtab.model.meta import KubeObject, Metadata
from trimtab.model.ownership import JOB_GROUP, Ownership
from trimtab.model.pods import Container, Pod, PodSpec, Resources
from trimtab.model.quantity import Millis
from trimtab.model.sizes import Amount, Size, total_size
from trimtab.model.totals import Qos, binding_limits, pod_requests, qos_class
from trimtab.model.words import listed


class Shape(NamedTuple):
    """Pods of one workload that have the same resources."""

    spec: PodSpec
    requests: Millis
    pods: int

    @property
    def size(self) -> Size:
        return Size(Amount.of(self.requests), Amount.of(binding_limits(self.spec)))

    def resized(self, sizes: Mapping[str, Size]) -> "Shape":
        """With the named containers at these sizes."""
        spec = self.spec.with_resources(
            lambda each: sizes[each.name].over(each.resources) if each.name in sizes else each.resources
        )
        return Shape(spec, pod_requests(spec), self.pods)


class Member(NamedTuple):
    container: Container
    """As it runs now, or as the template would make it."""
    role: Role
    template: Container | None
    """None where the workload has no template, or the container is injected."""
    injected: bool

    @property
    def unsized(self) -> Advice:
        current = Size.of(self.container.resources)
        template = Size.of(self.template.resources) if self.template else current
        return Advice(self.container.name, self.role, self.injected, current, None if template == current else template)


@dataclass(frozen=True)
class Workload:
    ref: Ref
    metadata: Metadata
    controller: Controller | None
    autoscaler: Autoscaler | None
    written: PodSpec | None
    """The template as its author wrote it."""
    template: PodSpec | None
    """The template with the API server's defaults."""
    pods: Sequence[Pod]
    """Newest first, finished ones included."""

    @property
    def namespace(self) -> str:
        return self.ref.namespace or ""

    @property
    def owner(self) -> Ref | None:
        return self.controller.owner_ref if self.controller else None

    @property
    def next_spec(self) -> PodSpec:
        """The template or, where there is none, the commonest pod's spec."""
        return self.template or self.shapes[0].spec

    @property
    def scaled_object(self) -> Ref | None:
        """KEDA's, where that owns the replicas."""
        return self.autoscaler.ref if self.autoscaler and self.autoscaler.ref.kind == "ScaledObject" else None

    @property
    def pod_metadata(self) -> Metadata:
        """Of its newest pod, or else of its template."""
        template = self.controller.pod_source.template if self.controller else None
        return self.pods[0].metadata if self.pods else template.metadata if template else Metadata()

    @cached_property
    def active_pods(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.is_active]

    @property
    def is_per_node(self) -> bool:
        """A DaemonSet whose node count is unknown: its figures are for one node."""
        if self.ref.kind != "DaemonSet" or not self.controller:
            return False
        return self.controller.status.desired_number_scheduled is None and not self.pods

    @property
    def runs_to_completion(self) -> bool:
        return self.ref.kind in ("Job", "CronJob", JOB_GROUP) or self.shapes[0].spec.restart_policy != "Always"

    @cached_property
    def replicas(self) -> int:
        if self.controller is None:
            return len(self.active_pods)
        spec, job = self.controller.spec, self.controller.pod_source
        if self.ref.kind == "DaemonSet":
            desired = self.controller.status.desired_number_scheduled
            return 1 if self.is_per_node else len(self.active_pods) if desired is None else desired
        if self.ref.kind in ("Job", "CronJob"):
            if spec.suspend or self.controller.has_finished:
                return 0
            return job.parallelism if job.completions is None else min(job.parallelism, job.completions)
        if self.autoscaler and not self.pods and spec.replicas != 0:
            return max(spec.replicas or 1, self.autoscaler.min_replicas)
        return 1 if spec.replicas is None else spec.replicas

    @property
    def most_pods(self) -> int:
        """At the autoscaler's ceiling, in the middle of a rollout."""
        replicas = max(self.replicas, self.autoscaler.max_replicas if self.autoscaler else 0)
        return replicas + (self.controller.surge(replicas) if self.controller else 0)

    @cached_property
    def shapes(self) -> list[Shape]:
        """The commonest first. Replicas that have no pod yet count as the newest pod, or else as the template."""
        alike: dict[object, list[Pod]] = defaultdict(list)
        for pod in self.active_pods:
            alike[_resources_of(pod)].append(pod)
        missing = max(0, self.replicas - len(self.active_pods))
        if not alike:
            spec = self.template or self.pods[0].spec
            return [Shape(spec, pod_requests(spec), missing)]
        shapes = [
            Shape(_in_force(pods[0]), pod_requests(pods[0].spec, pods[0].status), len(pods)) for pods in alike.values()
        ]
        shapes[0] = shapes[0]._replace(pods=shapes[0].pods + missing)
        return sorted(shapes, key=lambda shape: -shape.pods)

    @property
    def total(self) -> Size:
        return total_size((shape.size, shape.pods) for shape in self.shapes)

    @cached_property
    def qos(self) -> Qos:
        return qos_class(self.shapes[0].spec)

    @cached_property
    def members(self) -> list[Member]:
        """Every container name in the workload, as its commonest shape has it."""
        templates = {each.name: each for each in self.template.all_containers} if self.template else {}
        members: dict[str, Member] = {}
        for spec in (*(shape.spec for shape in self.shapes), *filter(None, [self.template])):
            roles: list[tuple[Container, Role]] = [(each, "app") for each in spec.containers]
            roles += [(each, "sidecar" if each.restarts_always else "init") for each in spec.init_containers]
            for container, role in roles:
                template = templates.get(container.name)
                members.setdefault(container.name, Member(container, role, template, bool(templates) and not template))
        return list(members.values())


def _resources_of(pod: Pod) -> object:
    blocks = [pod.spec.resources, *(each.resources for each in pod.spec.all_containers)]
    blocks += [each.resources for each in pod.status.all_containers if each.resources]
    names = tuple(each.name for each in pod.spec.all_containers)
    return names, *((*block.requests.items(), None, *block.limits.items()) for block in blocks)


def _in_force(pod: Pod) -> PodSpec:
    """A pending resize changes the spec before it changes the container."""
    reported = {each.name: each.resources for each in pod.status.all_containers if each.resources}

    def running(container: Container) -> Resources:
        wanted = container.resources
        status = reported.get(container.name, wanted)
        requests = {name: status.requests.get(name, value) for name, value in wanted.requests.items()}
        return Resources(requests, {name: status.limits.get(name, value) for name, value in wanted.limits.items()})

    return pod.spec.with_resources(running) if reported else pod.spec


def find_workloads(cluster: Cluster) -> list[Workload]:
    ownership = Ownership(cluster)
    pods: dict[Ref, list[Pod]] = defaultdict(list)
    for pod in sorted(cluster.all(Pod), key=_age):
        pods[ownership.of_pod(pod)].append(pod)
    controllers = {each.ref: each for each in cluster.all(Controller) if ownership.top(each.ref) == each.ref}
    autoscalers = by_workload(cluster.all(HorizontalPodAutoscaler), cluster.all(ScaledObject))
    grouped_jobs = {
        ownership.top(each.ref): each
        for each in sorted(cluster.all(Controller), key=_age, reverse=True)
        if each.kind == "Job"
    }
    workloads = []
    for ref in sorted(
        {*controllers, *pods, *(ref for ref in grouped_jobs if ref.kind == JOB_GROUP)},
        key=lambda ref: (ref.namespace, ref.name, ref.kind),
    ):
        namespace, controller, own_pods = ref.namespace or "", controllers.get(ref), pods.get(ref, [])
        source = grouped_jobs.get(ref) if ref.kind == JOB_GROUP else controller
        written = _written_spec(source, controllers) if source else None
        if ref.kind == "Pod" and own_pods and not own_pods[0].is_admitted:
            written = own_pods[0].spec
        if written or own_pods:
            owner = cluster.get(ref) or source or own_pods[0]
            template = admitted(written, namespace, cluster) if written else None
            own_pods = [
                pod if pod.is_admitted else replace(pod, spec=admitted(pod.spec, namespace, cluster))
                for pod in own_pods
            ]
            workloads.append(
                Workload(ref, owner.metadata, controller, autoscalers.get(ref), written, template, own_pods)
            )
    return workloads


def _age(each: KubeObject) -> tuple[int, str]:
    return -(seconds_of(each.metadata.creation_timestamp) or 0), each.metadata.name


def _written_spec(controller: Controller, controllers: dict[Ref, Controller]) -> PodSpec | None:
    if borrowed := controller.spec.workload_ref:
        controller = controllers.get(Ref(borrowed.kind, controller.metadata.namespace, borrowed.name), controller)
    template = controller.pod_source.template
    return template.spec if template and template.spec.containers else None


def find_workload(workloads: Sequence[Workload], name: str) -> Workload:
    """By NAME, NAMESPACE/NAME or NAMESPACE/KIND/NAME."""

    def spellings(ref: Ref) -> tuple[str, ...]:
        return ref.name, str(ref), f"{ref.namespace}/{ref.kind}/{ref.name}".lower()

    found = [each for each in workloads if name in spellings(each.ref) or name.lower() in spellings(each.ref)]
    if len(found) > 1:
        choices = listed((f"{each.namespace}/{each.ref.kind}/{each.ref.name}" for each in found), 10)
        raise InputError(f'"{name}" could be any of {choices}; name one in full')
    if not found:
        close = get_close_matches(name, [str(each.ref) for each in workloads], n=1)
        raise InputError(f'no workload "{name}"' + (f"; did you mean {close[0]}?" if close else ""))
    return found[0]
