"""What `rightsize --explain` and `backtest` report. Kept apart from their code so that `calc` need not import numpy."""

from trimtab.model.record import Record


class Step(Record, frozen=True):
    resource: str
    field: str
    step: str
    amount: int
    """Millicores or bytes, after this step."""


class Moment(Record, frozen=True):
    pod: str | None
    node: str | None
    time: str
    """For a memory peak, the start of its hour."""
    memory_bytes: int | None
    """The peak, or the limit at the kill."""
    is_in_window: bool = True
    """Of a peak from before the window, only the day is known."""


class Explanation(Record, frozen=True):
    container: str
    pods: int
    runs: int
    steps: list[Step]
    memory_peak: Moment | None
    oom_kills: list[Moment]
    startup_cpu_millis: int | None
    queries: list[str]


class Span(Record, frozen=True):
    start: str
    end: str


class Score(Record, frozen=True):
    """Null where no container was scored for that resource."""

    rule: str
    is_peer: bool
    cpu_containers: int
    memory_containers: int
    left_as_is: int
    """Containers for which the policy had too little data, which are scored at their present size."""
    cpu_reserved_millis: int | None
    """Requests times replicas, averaged over the span."""
    cpu_time_above: float | None
    """The share of five-minute slots in which the busiest replica was above the request."""
    cpu_demand_above_core_hours: float | None
    memory_requested_bytes: int | None
    memory_time_above: float | None
    """The share of hours whose peak was above the request."""
    memory_limits_bytes: int | None
    limit_breach_days: int | None
    """Summed over containers."""


class Backtest(Record, frozen=True):
    fitted: Span
    scored: Span
    containers: int
    scores: list[Score]
