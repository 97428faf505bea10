"""What a runtime's own memory settings allow. It may fill its heap at any time, whatever it has used so far."""

from collections.abc import Iterator
from typing import NamedTuple

from trimtab.model.quantity import MEMORY, MI, spell
from trimtab.model.settings import Heap

_BESIDE_THE_HEAP = 1.25, 128 * MI
_ABOVE_GO_LIMIT = 1.1


class HeapNeeds(NamedTuple):
    setting: str
    heap: int
    request: int | None
    limit: float | None
    """The least of each that a cut may leave. None allows no cut at all."""


def heap_needs(heap: Heap, limit: int | None) -> Iterator[HeapNeeds]:
    for flag, size in (
        ("-Xmx", heap.jvm_max_bytes),
        ("-Xms", heap.jvm_initial_bytes),
        ("--max-old-space-size", heap.node_max_bytes),
    ):
        if size:
            yield HeapNeeds(f"{flag} of {spell(MEMORY, size)}", size, size, _with_room(size))
    if (percent := heap.jvm_max_percent) and not heap.jvm_max_bytes:  # A lower limit would shrink the heap with it.
        setting = f"heap of {percent:g}% of the {'limit' if limit else 'node'}"
        yield HeapNeeds(setting, 0, int(limit * percent / 100) if limit else None, None)
    if soft := heap.go_limit_bytes:
        yield HeapNeeds(f"GOMEMLIMIT of {spell(MEMORY, soft)}", 0, 0, soft * _ABOVE_GO_LIMIT)


def _with_room(heap: int) -> float:
    return max(heap * _BESIDE_THE_HEAP[0], heap + _BESIDE_THE_HEAP[1])
