"""The sizing rule: from one container's evidence to its advice."""

from msgspec.structs import replace

from trimtab.model.advice import Advice, Status
from trimtab.model.quantity import CPU, CPU_AND_MEMORY, MEMORY, MI
from trimtab.model.sizes import Amount, Size
from trimtab.sizing.evidence import Evidence, quantile
from trimtab.sizing.rounding import round_up

_FEWEST_HOURS = 24
_LEAST_COVERAGE = 0.5


def advise(evidence: Evidence, frozen: frozenset[str]) -> Advice:
    """`frozen` are the resources whose requests an autoscaler depends on."""
    advice = replace(evidence.member.unsized, usage=evidence.observed)
    current = advice.current
    for resource in CPU_AND_MEMORY:
        if evidence.hours(resource) < _FEWEST_HOURS or evidence.coverage(resource) < _LEAST_COVERAGE:
            reason = (
                f"Only {evidence.hours(resource)} hours of {resource} data, covering {evidence.coverage(resource):.0%}."
            )
            return replace(advice, reason=reason, status=Status.OOM_KILLED if evidence.kills else Status.UNKNOWN)
    peak = max([evidence.memory_peak, *(kill.memory_limit or 0 for kill in evidence.kills)])
    cpu = round_up(CPU, max(10, quantile(evidence.cpu, 0.95) * 1200))
    memory, limit = round_up(MEMORY, max(32 * MI, peak * 1.1)), round_up(MEMORY, max(32 * MI, peak * 1.5))
    target = Size(Amount(cpu, memory), Amount(None, limit))
    if evidence.throttled_hours or CPU in frozen:
        cpu = max(cpu, current.requests.cpu_millis or 0)
    if evidence.kills or MEMORY in frozen:
        memory = max(memory, current.requests.memory_bytes or 0)
    cpu_limit = current.limits.cpu_millis and max(cpu, current.limits.cpu_millis)
    recommended = Size(Amount(cpu, memory), Amount(cpu_limit, max(limit, memory, current.limits.memory_bytes or 0)))
    status = Status.OOM_KILLED if evidence.kills else Status.OVERSIZED
    return replace(advice, basis="measured", status=status, target=target, recommended=recommended)
