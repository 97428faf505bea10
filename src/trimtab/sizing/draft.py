"""A recommendation while the safety rules are still at work on it."""

from dataclasses import dataclass, field

from trimtab.model.quantity import CPU, MEMORY
from trimtab.model.sizes import Amount, Size
from trimtab.sizing.rounding import round_up

_ROOM_UNDER_A_CPU_LIMIT = 1.2


@dataclass(slots=True)
class Draft:
    name: str
    is_injected: bool
    current: Size
    memory_peak: int
    requests: dict[str, int | None] = field(init=False)
    limits: dict[str, int | None] = field(init=False)
    notes: list[str] = field(default_factory=list)
    limit_awaiting_history: int | None = None

    def __post_init__(self) -> None:
        self.requests, self.limits = {}, {}
        self.restore(CPU)
        self.restore(MEMORY)

    @property
    def size(self) -> Size:
        return Size(Amount(self.requests[CPU], self.requests[MEMORY]), Amount(self.limits[CPU], self.limits[MEMORY]))

    @property
    def is_changed(self) -> bool:
        return self.changes(CPU) or self.changes(MEMORY)

    def is_below_peak(self, limit: int | None) -> bool:
        return 0 < (limit or 0) < self.memory_peak

    def changes(self, resource: str) -> bool:
        current = self.current
        return (
            self.requests[resource] != current.requests[resource] or self.limits[resource] != current.limits[resource]
        )

    def restore(self, resource: str) -> None:
        self.requests[resource], self.limits[resource] = self.current.requests[resource], self.current.limits[resource]

    def limit_above_request(self, resource: str) -> int:
        request = self.requests[resource] or 0
        return round_up(resource, request * _ROOM_UNDER_A_CPU_LIMIT if resource == CPU else request + 1)

    def hold(self, resource: str, why: str) -> None:
        if self.changes(resource):
            self.restore(resource)
            self.note(why)

    def hold_all(self, why: str) -> None:
        self.hold(CPU, why)
        self.hold(MEMORY, why)

    def note(self, why: str) -> None:
        if why not in self.notes:
            self.notes.append(why)
