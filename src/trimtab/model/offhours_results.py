"""What `offhours` reports. Money is US dollars an hour, averaged over the week."""

from trimtab.model.findings import Ref
from trimtab.model.record import Record


class Transition(Record, frozen=True):
    at: str
    local: str
    """On the wall clock of the schedule's zone."""
    wakes: bool


class ScheduleSummary(Record, frozen=True):
    schedule: str
    namespaces: list[str]
    workloads: int
    hours_up: float
    """Of the next 168."""
    is_up: bool
    transitions: list[Transition]


class NodeAwake(Record, frozen=True):
    name: str
    hours: float
    """Of last week's off-hours."""
    held_by: list[Ref]


class LeftOut(Record, frozen=True):
    object: Ref
    why: str


class SleepSaving(Record, frozen=True):
    current_hourly: float
    """With every workload awake all week, once Karpenter has made the moves that are open to it."""
    planned_hourly: float
    current_nodes: int
    nodes_at_night: int
    pool_types: dict[str, int]
    """The nodes that run only while the workloads are awake."""


class SleepPlan(Record, frozen=True):
    pool: str
    sleeping: list[Ref]
    left_out: list[LeftOut]
    saving: SleepSaving | None
    steps: list[str]
    written_to: str | None = None


class Offhours(Record, frozen=True):
    schedules: list[ScheduleSummary]
    applications: int = 0
    """How many Argo CD and Flux objects were checked."""
    pools: list[str] = []
    nodes_awake: list[NodeAwake] | None = None
    """Null without usage history."""
    plan: SleepPlan | None = None
