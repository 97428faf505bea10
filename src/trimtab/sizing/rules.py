"""A policy's parameters as numbers, worked out once and not for every container."""

import math
from functools import lru_cache
from typing import NamedTuple

from trimtab.model.clock import HOUR, parse_duration
from trimtab.model.quantity import CPU, GI, MEMORY, parse_quantity, whole_units
from trimtab.model.usage import MAX, P85, P95
from trimtab.policy.spec import Limit, Parameters, QuantityText, Tuning

_HEADROOM_IS_STATED_AT = {CPU: 1000, MEMORY: GI}
# By nearest rank, the p99 of fewer than a hundred replicas is their maximum, so only the maximum is kept.
_STATISTICS = {"max": MAX, "p99": MAX, "p95": P95, "p85": P85}


class Formula(NamedTuple):
    strategy: str
    share: float
    buffer: int
    headroom: int
    stated_at: int

    def headroom_at(self, amount: float) -> float:
        """A square root, since small containers swing the most for their size and are the cheapest to cover."""
        return self.headroom * math.sqrt(amount / self.stated_at)


class ResourceRules(NamedTuple):
    statistic: int
    request: Formula
    limit: Formula | None
    floor: int
    least_percent: int
    least_rise: int
    heeds_events: bool

    def is_worthwhile(self, current: int, wanted: int) -> bool:
        return (
            abs(wanted - current) * 100 >= current * self.least_percent and not 0 < wanted - current < self.least_rise
        )


class Rules(NamedTuple):
    lookback_hours: int
    recent_hours: int
    least_hours: int
    least_coverage: float
    history_to_lower_limit: int
    resources: dict[str, ResourceRules]


@lru_cache(maxsize=256)
def rules_of(parameters: Parameters) -> Rules:
    cpu, memory = parameters.cpu, parameters.memory
    memory_limit = memory.limit or Limit(optimization_strategy="max", buffer_percentage=memory.buffer_percentage)
    return Rules(
        math.ceil(parameters.lookback / HOUR),
        math.ceil(min(parse_duration(parameters.recent_period or "0s"), parameters.lookback) / HOUR),
        max(1, math.ceil(parameters.least_data / HOUR)),
        parameters.data_coverage_percentage / 100,
        parameters.history_to_lower_limit,
        {
            CPU: _resource_rules(CPU, cpu, cpu.limit, not cpu.ignore_throttling_event),
            MEMORY: _resource_rules(MEMORY, memory, memory_limit, not memory.ignore_oom_event),
        },
    )


def _resource_rules(resource: str, tuning: Tuning, limit: Limit | None, heeds_events: bool) -> ResourceRules:
    def amount(text: QuantityText) -> int:
        return whole_units(resource, parse_quantity(str(text)).millis)

    def formula(block: Tuning | Limit) -> Formula:
        strategy = block.optimization_strategy
        share = 1 if strategy == "max" else float(strategy[1:]) / 100
        return Formula(
            strategy, share, block.buffer_percentage, amount(block.headroom), _HEADROOM_IS_STATED_AT[resource]
        )

    return ResourceRules(
        _STATISTICS[tuning.replica_aggregation_method],
        formula(tuning),
        formula(limit) if limit else None,
        amount(tuning.minimum_value_for_scale_down),
        tuning.minimum_impact_percentage,
        amount(tuning.minimum_step_for_scale_up),
        heeds_events,
    )
