"""The fields of a RightsizingPolicy. The checks and the CRD are both made from these declarations.

A field with a default switches on something extra; leaving it out inherits nothing from any other policy.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from trimtab.model.clock import DAY, parse_duration

Duration = Annotated[str, Meta(pattern=r"^([0-9]{1,9}(\.[0-9]{1,9})?[wdhms])+$", examples=["14d", "1h30m"])]
Strategy = Annotated[str, Meta(pattern=r"^(max|p[5-9][0-9](\.[0-9]{1,2})?)$", examples=["p95", "max"])]
Percentage = Annotated[int, Meta(ge=0, le=100)]
Name = Annotated[str, Meta(min_length=1)]
QuantityText = int | float | str


class Section(Struct, frozen=True, rename="camel", omit_defaults=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Limit(Section, frozen=True, kw_only=True):
    optimization_strategy: Strategy
    buffer_percentage: Annotated[int, Meta(ge=0, le=400)]
    headroom: QuantityText = 0


class Tuning(Section, frozen=True, kw_only=True):
    optimization_strategy: Strategy
    replica_aggregation_method: Literal["p85", "p95", "p99", "max"]
    buffer_percentage: Percentage
    headroom: QuantityText = 0
    minimum_impact_percentage: Percentage
    minimum_step_for_scale_up: QuantityText
    minimum_value_for_scale_down: QuantityText
    limit: Limit | None = None


class CpuTuning(Tuning, frozen=True, kw_only=True):
    ignore_throttling_event: bool


class MemoryTuning(Tuning, frozen=True, kw_only=True):
    ignore_oom_event: bool
    minimum_history_to_lower_limit: Duration | None = None


class Boost(Section, frozen=True, kw_only=True):
    multiplier: Annotated[float, Meta(ge=1)]


class StartupBoost(Section, frozen=True, kw_only=True):
    duration: Duration
    cpu: Boost | None = None
    memory: Boost | None = None


class Parameters(Section, frozen=True, kw_only=True):
    lookback_period: Duration
    recent_period: Duration | None = None
    minimum_history: Duration | None = None
    data_coverage_percentage: Percentage
    cooldown_period: Duration
    prefer_in_place: bool
    evict_pods_in_deferred_state: bool | None = None
    startup_boost: StartupBoost | None = None
    cpu: CpuTuning
    memory: MemoryTuning

    @property
    def lookback(self) -> int:
        return parse_duration(self.lookback_period)

    @property
    def least_data(self) -> int:
        if self.minimum_history:
            return parse_duration(self.minimum_history)
        return min(DAY, self.lookback * self.data_coverage_percentage // 100)

    @property
    def history_to_lower_limit(self) -> int:
        """Two quiet weeks can hide a month-end."""
        return parse_duration(self.memory.minimum_history_to_lower_limit or "35d")


class App(Section, frozen=True, kw_only=True):
    namespace: Name
    kind: Name | None = None
    name: Name | None = None


class Expression(Section, frozen=True, kw_only=True):
    key: Name
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = []


class Labels(Section, frozen=True, kw_only=True):
    match_labels: dict[str, str] = {}
    match_expressions: list[Expression] = []


class Namespaces(Section, frozen=True, kw_only=True):
    operator: Literal["Include", "Exclude"]
    values: list[str]


class AppSelector(Section, frozen=True, kw_only=True):
    labels: Labels | None = None
    namespaces: Namespaces | None = None


class Selection(Section, frozen=True, kw_only=True):
    """The part of a spec that the short form has too."""

    description: str | None = None
    priority: Annotated[int, Meta(ge=0)]
    built_in: Literal["balanced", "stability", "cost", "percentile"] | None = None
    app_list: list[App] = []
    app_selector: AppSelector | None = None
