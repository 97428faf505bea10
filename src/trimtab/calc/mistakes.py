"""Common mistakes in a workload's resources."""

from collections.abc import Iterator

from trimtab.model.cluster import Cluster
from trimtab.model.findings import Finding, Remark, Severity
from trimtab.model.pods import PodSpec, Resources
from trimtab.model.quantity import CPU, CPU_AND_MEMORY, MEMORY, MI, Quantity, approximate, spell_millis
from trimtab.model.rules import LimitRange
from trimtab.model.totals import container_requests, container_total, has_pod_level_resources, is_set, qos_class
from trimtab.model.validation import invalid_resources, range_violations
from trimtab.model.words import listed
from trimtab.model.workloads import Workload

_DECIMAL_TO_BINARY = {"k": ("Ki", 2), "M": ("Mi", 5), "G": ("Gi", 7), "T": ("Ti", 9)}
_SMALLEST_MEMORY = 1 * MI
_MOST_CORES = 100


def mistakes(workload: Workload, cluster: Cluster) -> Iterator[Finding]:
    """Judges the template, which is what a person would edit, or else the running pod."""
    admitted = workload.next_spec
    written = workload.written or admitted
    for code, severity, message, fix in (
        *_refusals(admitted, workload.namespace, cluster),
        *_units(written),
        *_defaults(written, admitted),
        *_large_init_steps(admitted),
        *_qos(workload.shapes[0].spec),
    ):
        yield Finding(code, severity, workload.ref, message, fix)


def _blocks(spec: PodSpec) -> list[tuple[str, Resources]]:
    return [
        *((f'Container "{each.name}"', each.resources) for each in spec.all_containers),
        ("The pod", spec.resources),
    ]


def _refusals(spec: PodSpec, namespace: str, cluster: Cluster) -> Iterator[Remark]:
    for problem in invalid_resources(spec):
        yield "invalid-resources", Severity.ERROR, f"The API server refuses its pods: {problem}.", "Correct that value."
    for problem in range_violations(spec, cluster.within(namespace, LimitRange)):
        fix = "Bring the value within the range, or widen the LimitRange."
        yield "limit-range-violated", Severity.ERROR, f"The API server refuses its pods: {problem}.", fix


def _units(spec: PodSpec) -> Iterator[Remark]:
    for subject, block in _blocks(spec):
        for resource, check in ((CPU, _cpu_unit), (MEMORY, _memory_unit)):
            values = (values[resource] for values in (block.requests, block.limits) if is_set(values, resource))
            for value in {value.text: value for value in values}.values():
                yield from check(subject, value)


def _memory_unit(subject: str, value: Quantity) -> Iterator[Remark]:
    number = value.text.removesuffix(value.suffix)
    has = f"{subject} has memory {value.text}"
    if value.millis < _SMALLEST_MEMORY * 1000 and value.suffix == "m":
        message = f"{has}: `m` means thousandths, so that is {value.millis / 1000:g} bytes."
        yield "memory-in-millibytes", Severity.ERROR, message, f"Write {number}Mi."
    elif value.millis < _SMALLEST_MEMORY * 1000:
        message = f"{has}, which is {value.millis // 1000:,} bytes: too little to start a container."
        yield "memory-too-small", Severity.ERROR, message, f"Check the unit: {number}Mi, or {number}Gi?"
    elif value.suffix in _DECIMAL_TO_BINARY:
        binary, percent = _DECIMAL_TO_BINARY[value.suffix]
        message = f"{has}, which is {approximate(MEMORY, value.millis // 1000)}: {percent}% less than {number}{binary}."
        yield (
            "decimal-memory-unit",
            Severity.WARNING,
            message,
            f"Write {number}{binary} if that was meant, and keep to one unit.",
        )


def _cpu_unit(subject: str, value: Quantity) -> Iterator[Remark]:
    number = value.text.removesuffix(value.suffix)
    if value.millis >= _MOST_CORES * 1000:
        severity = Severity.WARNING if value.millis < 1000 * 1000 and not value.suffix else Severity.ERROR
        meant = f"{number}m" if value.suffix != "k" else f"{value.millis // 1000}m"
        message = f"{subject} has cpu {value.text}, which is {value.millis // 1000:,} whole cores."
        yield "cpu-too-large", severity, message, f"Write {meant} if millicores were meant."
    elif value.suffix == "m" and value.millis <= 2 and "." in number:
        message = f"{subject} has cpu {value.text}, which rounds up to {value.millis}m: a thousandth of {number} cores."
        yield "cpu-too-small", Severity.WARNING, message, f"Write {number} if cores were meant."


def _defaults(written: PodSpec, admitted: PodSpec) -> Iterator[Remark]:
    for (subject, before), (_, after) in zip(_blocks(written), _blocks(admitted), strict=True):
        copied = [
            name
            for name in CPU_AND_MEMORY
            if name in before.limits and name not in before.requests and after.requests.get(name) == before.limits[name]
        ]
        if copied:
            amounts = listed(f"{before.limits[name].text} of {name}" for name in copied)
            message = f"{subject} sets a limit but no request, so it reserves the whole limit: {amounts}."
            yield (
                "limit-became-request",
                Severity.WARNING,
                message,
                "State the request, even if it is to equal the limit.",
            )
        given = [
            f"{name} {noun} {value.text}"
            for noun, own, values in (
                ("request", before.requests | before.limits, after.requests),
                ("limit", before.limits, after.limits),
            )
            for name, value in values.items()
            if name not in own
        ]
        if given and subject != "The pod":
            message = f"{subject} gets {listed(given)} from the namespace's LimitRange."
            yield "limit-range-default", Severity.INFO, message, "State them in the manifest if other values suit it."


def _large_init_steps(spec: PodSpec) -> Iterator[Remark]:
    one_off = {each.name: each for each in spec.init_containers if not each.restarts_always}
    if not one_off:
        return
    steady = container_total(spec, lambda each: {} if each.name in one_off else each.resources.requests)
    for resource, amount in container_requests(spec).items():
        if resource in CPU_AND_MEMORY and amount > steady.get(resource, 0) and resource not in spec.resources.requests:
            needed, reserved = spell_millis(resource, steady.get(resource, 0)), spell_millis(resource, amount)
            message = f"An init container makes it reserve {reserved} of {resource} for life, where {needed} would do."
            yield (
                "init-sets-request",
                Severity.INFO,
                message,
                "Lower the init container's request if it can do with less.",
            )


def _qos(spec: PodSpec) -> Iterator[Remark]:
    qos = qos_class(spec)
    if qos == "BestEffort":
        message = "It requests no CPU or memory, so the scheduler reserves none and it is evicted first under pressure."
        yield "best-effort", Severity.WARNING, message, "Set CPU and memory requests."
    elif qos == "Burstable":
        blocks = _blocks(spec)[-1:] if has_pod_level_resources(spec) else _blocks(spec)[:-1]
        gaps = [
            f"{subject.removeprefix('Container ').replace('The', 'the', 1)} {gap}"
            for subject, block in blocks
            if (gap := _short_of_guaranteed(block))
        ]
        fix = "Nothing, unless it should be Guaranteed: then give CPU and memory limits equal to the requests."
        yield "not-guaranteed", Severity.INFO, f"Burstable, because {'; '.join(gaps)}.", fix


def _short_of_guaranteed(block: Resources) -> str:
    unlimited = [name for name in CPU_AND_MEMORY if not is_set(block.limits, name)]
    unequal = [
        name for name in CPU_AND_MEMORY if name not in unlimited and block.requests.get(name) != block.limits[name]
    ]
    gaps = [f"has no {' or '.join(unlimited)} limit"] if unlimited else []
    return listed(gaps + ([f"requests less {' and '.join(unequal)} than its limit"] if unequal else []))
